/* The reference backend: plain loops, in float64 or 64-bit integers. */
#ifndef TENON_REF_H
#define TENON_REF_H

#include <tenon/backend.h>

/* A float of any width is held in `real`, rounded to that width. An integer or a bool is held in
 * 64 bits, extended according to its sign. */
typedef union ref_value {
    double real;
    int64_t integer;
    uint64_t bits;
} ref_value;

ref_value ref_load(tn_dtype dtype, const void *buffer, int64_t element);
void ref_store(tn_dtype dtype, void *buffer, int64_t element, ref_value value);
ref_value ref_cast(ref_value value, tn_dtype from, tn_dtype to);

/* An opcode of one or two arguments of that dtype. */
ref_value ref_apply(tn_opcode opcode, tn_dtype dtype, ref_value a, ref_value b);

/* For `count` elements, `stride` apart in the buffer. */
void ref_load_each(tn_dtype dtype, const void *buffer, int64_t first, int64_t stride, int count,
                   ref_value *to);
void ref_store_each(tn_dtype dtype, void *buffer, int64_t first, int64_t stride, int count,
                    const ref_value *values);
/* Any instruction that has arguments, the first of which has `dtype`. */
void ref_apply_each(const tn_instruction *step, tn_dtype dtype, const ref_value *a,
                    const ref_value *b, const ref_value *c, int count, ref_value *to);

tn_status ref_run(const tn_kernel_spec *spec, const tn_launch *launch);

#endif
