/* The faults that the backend `planted` can have. */
#ifndef TENON_TESTS_FAULTS_H
#define TENON_TESTS_FAULTS_H

/* X(name, an op that shows it, the diagnosis that it must get, whether it depends on a size) */
#define PLANTED_FAULTS(X) \
    X(dropped_tail, "add", "tail", false) \
    X(ignored_strides, "exp", "layout", false) \
    X(ignored_offset, "matmul", "layout", false) \
    X(unsigned_stride, "abs", "layout", false) \
    X(aligned_loads, "sum", "layout", false) \
    X(index_of_16_bits, "multiply", "size", true) \
    X(grid_limit, "matmul", "size", true) \
    X(missing_term, "matmul", "size", true) \
    X(half_accumulator, "sum", "precision", false) \
    X(tf32, "matmul", "precision", false) \
    X(double_as_single, "sqrt", "dtype", false) \
    X(max_loses_nan, "max", "values", false) \
    X(max_starts_at_zero, "max", "", false) \
    X(last_tie, "argmax", "", false) \
    X(flushed_subnormals, "multiply", "dtype", false) \
    X(lost_sign_of_zero, "negative", "", false) \
    X(softmax_without_maximum, "softmax", "", false) \
    X(one_pass_variance, "var", "", false) \
    X(unzeroed_output, "matmul", "unwritten", false) \
    X(lost_duplicate, "scatter_add", "", false) \
    X(first_duplicate_wins, "scatter", "", false) \
    X(clamped_index, "take", "", false) \
    X(one_in_ten, "subtract", "unrepeatable", false) \
    X(unordered_sum, "sum", "unrepeatable", false) \
    X(writes_past_end, "relu", "outside", false) \
    X(input_as_scratch, "sum", "input_changed", false) \
    X(round_half_away, "round", "", false) \
    X(truncated_bfloat16, "astype", "", false) \
    X(wrapping_cast, "astype", "", false) \
    X(reciprocal_divide, "divide", "", false) \
    X(fast_exp, "exp", "", false) \
    X(tanh_overflow, "tanh", "", false) \
    X(naive_log1p, "log1p", "", false) \
    X(int64_through_double, "add", "", false) \
    X(shift_wraps, "bitwise_left_shift", "", false) \
    X(crash, "sin", "layout", false)

/* These are for tests of their own. The first rounds only a float32 product of 24 by 3000 and 3000
 * by 40. */
#define OTHER_FAULTS(X) \
    X(tf32_at_one_shape, , , ) \
    X(hang, , , ) \
    X(lost_device, , , ) \
    X(crash_on_opening, , , ) \
    X(error, , , )

#endif
