/* Each kind of kernel against ref, bit for bit, over random programs, shapes and layouts. */
#include "launches.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>

#define COMPUTED (TN_ALL_DTYPES & ~TN_HALVES)

typedef struct draft {
    tn_program program;
    tn_instruction instructions[TN_MAX_INSTRUCTIONS];
    uint16_t outputs[TN_MAX_OPERANDS];
    bool used[TN_MAX_INSTRUCTIONS];
} draft;

static int emit(draft *d, tn_opcode opcode, tn_dtype dtype, int a, int b, int c)
{
    const int value = d->program.instruction_count++;
    d->instructions[value] = (tn_instruction){
        (uint8_t)opcode, (uint8_t)dtype, {(uint16_t)a, (uint16_t)b, (uint16_t)c}, {0}};
    for (int i = 0; i < tn_opcode_info_of(opcode)->argument_count; i++)
        d->used[d->instructions[value].args[i]] = true;
    d->program.instructions = d->instructions;
    d->program.outputs = d->outputs;
    return value;
}

static int load(draft *d, tn_dtype dtype)
{
    return emit(d, TN_OPCODE_LOAD, dtype, d->program.input_count++, 0, 0);
}

static int cast(draft *d, int value, tn_dtype dtype)
{
    return d->instructions[value].dtype == dtype ? value
                                                 : emit(d, TN_OPCODE_CAST, dtype, value, 0, 0);
}

static void store(draft *d, int value)
{
    d->outputs[d->program.output_count++] = (uint16_t)value;
    d->used[value] = true;
}

static uint32_t random_axes(void)
{
    return random_below(3) ? ALL_AXES : (uint32_t)random_below(16);
}

/* No step makes a NaN, whose bits are free. */
static void emit_random_step(draft *d)
{
    static const tn_opcode opcodes[] = {TN_OPCODE_MAXIMUM, TN_OPCODE_MINIMUM, TN_OPCODE_ADD,
                                        TN_OPCODE_SUBTRACT, TN_OPCODE_MULTIPLY};
    const int count = d->program.instruction_count;
    const int first = (int)random_below(count);
    const tn_dtype own = d->instructions[first].dtype;
    const tn_dtype dtype = own != TN_BOOL && random_below(2) ? own : random_dtype(TN_ARITHMETIC);
    const int a = cast(d, first, dtype), b = cast(d, (int)random_below(count), dtype);
    if (random_below(4) == 0)
        emit(d, TN_OPCODE_WHERE, dtype, emit(d, TN_OPCODE_LESS, TN_BOOL, a, b, 0), b, a);
    else
        emit(d, opcodes[random_below(tn_dtype_in(dtype, TN_REALS) ? 2 : 5)], dtype, a, b, 0);
}

/* Folds what nothing reads into one more output. Until then each such value holds a register. */
static void store_the_rest(draft *d)
{
    int total = -1;
    for (int value = d->program.instruction_count - 1; value >= 0; value--) {
        if (d->used[value])
            continue;
        int term = cast(d, value, TN_INT64);
        total = total < 0 ? term : emit(d, TN_OPCODE_XOR, TN_INT64, total, term, 0);
    }
    if (total >= 0)
        store(d, total);
}

static void add_outputs(trial *t, const draft *d)
{
    uint32_t taken = 0;
    for (int i = 0; i < d->program.output_count; i++) {
        const tn_dtype dtype = d->instructions[d->outputs[i]].dtype;
        const int input = (int)random_below(d->program.input_count);
        bool can_alias = t->operands[input].dtype == dtype && !(taken >> input & 1);
        for (int axis = 0; axis < t->launch.rank; axis++)
            can_alias &= t->shape[axis] == 1 || t->strides[input][axis] != 0;
        taken |= (uint32_t)can_alias << input;
        if (can_alias)
            add_alias(t, input);
        else
            add_operand(t, dtype, ALL_AXES, random_below(3));
    }
}

static void try_map(int number, int steps, int64_t elements)
{
    trial t = {0};
    draft d = {0};
    random_shape(&t, 1 + (int)random_below(4), elements);
    const tn_dtype common = random_dtype(COMPUTED);
    for (int64_t i = random_below(4); i >= 0; i--) {
        tn_dtype dtype = random_below(4) ? common : random_dtype(COMPUTED);
        add_operand(&t, dtype, random_axes(), random_below(2));
        load(&d, dtype);
    }
    const tn_number immediate = {.int32 = 2};
    t.launch.immediates = &immediate;
    if (random_below(3) == 0)
        emit(&d, TN_OPCODE_IMMEDIATE, TN_INT32, d.program.immediate_count++, 0, 0);
    while (random_below(5) == 0)
        emit(&d, TN_OPCODE_INDEX, TN_INT64, 0, 0, 0);
    for (int i = 0; i < steps; i++)
        emit_random_step(&d);
    for (int64_t i = random_below(3); i >= 0; i--)
        store(&d, (int)random_below(d.program.instruction_count));
    store_the_rest(&d);
    add_outputs(&t, &d);
    t.spec = (tn_kernel_spec){TN_KERNEL_MAP, .program = &d.program};
    expect_agreement(&t, d.program.input_count, number);
}

Test(map, short_programs_agree_with_ref_even_where_outputs_are_inputs)
{
    for (int number = 0; number < 1000; number++)
        try_map(number, number % 5, number % 20 ? 3000 : 100000);
}

Test(map, programs_with_many_live_values_agree_with_ref)
{
    for (int number = 0; number < 20; number++)
        try_map(number, 10 * number, 1500);
}

/* It mostly takes the latest value, so that runs of steps form chains. */
static void emit_float_step(draft *d, int *floats, int count)
{
    static const tn_opcode opcodes[] = {
        TN_OPCODE_ADD,      TN_OPCODE_SUBTRACT, TN_OPCODE_MULTIPLY,   TN_OPCODE_DIVIDE,
        TN_OPCODE_MAXIMUM,  TN_OPCODE_MINIMUM,  TN_OPCODE_NEGATIVE,   TN_OPCODE_SQRT,
        TN_OPCODE_ABS,      TN_OPCODE_LESS,     TN_OPCODE_LESS_EQUAL, TN_OPCODE_EQUAL,
        TN_OPCODE_NOT_EQUAL};
    const int64_t choice = random_below(random_below(2) ? 13 : 6);
    int args[4];
    for (int i = 0; i < 4; i++)
        args[i] = floats[random_below(count)];
    if (random_below(4))
        args[random_below(2)] = floats[count - 1];
    if (choice < 9) {
        floats[count] = emit(d, opcodes[choice], TN_FLOAT32, args[0], args[1], 0);
        return;
    }
    const int condition = emit(d, opcodes[choice], TN_BOOL, args[0], args[1], 0);
    floats[count] = emit(d, TN_OPCODE_WHERE, TN_FLOAT32, condition, args[2], args[3]);
}

Test(map, chains_of_float_steps_agree_with_ref_on_zeros_infinities_and_nan)
{
    static const float specials[] = {0.0F, -0.0F, NAN, INFINITY, 2, -0.5F, 3, 0x1p127F, 0x1p-127F};
    for (int number = 0; number < 1500; number++) {
        trial t = {0};
        draft d = {0};
        tn_number immediates[3];
        int floats[48], count = 0;
        random_shape(&t, 1 + (int)random_below(2), number % 50 ? 700 : 300000);
        for (int64_t i = random_below(3); i >= 0; i--) {
            immediates[d.program.immediate_count].float32 = specials[random_below(9)];
            floats[count++] =
                emit(&d, TN_OPCODE_IMMEDIATE, TN_FLOAT32, d.program.immediate_count++, 0, 0);
        }
        for (int64_t i = random_below(number % 8 ? 3 : 14); i >= 0; i--) {
            add_operand(&t, TN_FLOAT32, random_axes(), random_below(3));
            floats[count++] = load(&d, TN_FLOAT32);
        }
        for (int64_t i = random_below(number % 8 ? 14 : 30); i >= 0; i--)
            emit_float_step(&d, floats, count++);
        store(&d, floats[count - 1]);
        for (int i = 0; i < count; i++)
            if (!d.used[floats[i]] && d.program.output_count < 8)
                store(&d, floats[i]);
        add_outputs(&t, &d);
        t.launch.immediates = immediates;
        t.spec = (tn_kernel_spec){TN_KERNEL_MAP, .program = &d.program};
        expect_agreement(&t, d.program.input_count, number);
    }
}

Test(map, a_bit_cast_changes_how_the_next_step_reads)
{
    for (int number = 0; number < 20; number++) {
        trial t = {0};
        draft d = {0};
        int floats[2], bits[2];
        random_shape(&t, 1, 700);
        for (int i = 0; i < 2; i++) {
            add_operand(&t, TN_FLOAT32, random_axes(), true);
            floats[i] = emit(&d, TN_OPCODE_NEGATIVE, TN_FLOAT32, load(&d, TN_FLOAT32), 0, 0);
            bits[i] = emit(&d, TN_OPCODE_BITCAST, TN_INT32, floats[i], 0, 0);
        }
        const int less = emit(&d, TN_OPCODE_LESS, TN_BOOL, bits[0], bits[1], 0);
        const int again = emit(&d, TN_OPCODE_BITCAST, TN_FLOAT32, bits[1], 0, 0);
        store(&d, emit(&d, TN_OPCODE_WHERE, TN_FLOAT32, less, floats[0], again));
        store(&d, bits[0]);
        add_outputs(&t, &d);
        t.spec = (tn_kernel_spec){TN_KERNEL_MAP, .program = &d.program};
        expect_agreement(&t, 2, number);
    }
}

Test(map, copies_of_every_element_size_agree_with_ref)
{
    for (int number = 0; number < 300; number++) {
        trial t = {0};
        draft d = {0};
        const tn_dtype dtype = random_dtype(TN_ALL_DTYPES);
        random_shape(&t, 2 + number % 2, 40000);
        add_operand(&t, dtype, random_axes(), false);
        add_operand(&t, dtype, ALL_AXES, number % 3);
        store(&d, load(&d, dtype));
        t.spec = (tn_kernel_spec){TN_KERNEL_MAP, .program = &d.program};
        expect_agreement(&t, 1, number);
    }
}

Test(reduce, every_fold_agrees_with_ref)
{
    static const tn_fold folds[] = {TN_FOLD_SUM,    TN_FOLD_SUM,    TN_FOLD_MAX,    TN_FOLD_MIN,
                                    TN_FOLD_ARGMAX, TN_FOLD_ARGMIN, TN_FOLD_PRODUCT};
    for (int number = 0; number < 1000; number++) {
        trial t = {0};
        draft d = {0};
        const tn_fold fold = folds[random_below(sizeof folds / sizeof *folds)];
        const tn_dtype dtype = random_dtype(TN_ONLY(TN_INT64) | TN_ONLY(TN_UINT64) |
                                            (fold == TN_FOLD_PRODUCT ? 0 : TN_REALS));
        const int rank = 1 + (int)random_below(4);
        random_shape(&t, rank, number % 15 ? 5000 : 400000);
        t.launch.inner_rank = 1 + (int)random_below(rank);
        add_operand(&t, dtype, random_axes(), random_below(3) == 0);
        int value = load(&d, dtype);
        if (random_below(3) == 0) {
            add_operand(&t, dtype, random_axes(), random_below(2));
            value = emit(&d, TN_OPCODE_ADD, dtype, value, load(&d, dtype), 0);
        }
        store(&d, value);
        const tn_dtype result = fold >= TN_FOLD_ARGMAX                    ? TN_INT64
                                : dtype == TN_FLOAT32 && !random_below(4) ? random_dtype(TN_HALVES)
                                                                          : dtype;
        add_operand(&t, result, (1U << (rank - t.launch.inner_rank)) - 1, true);
        t.spec = (tn_kernel_spec){TN_KERNEL_REDUCE, fold, .output_dtype = result, &d.program};
        expect_agreement(&t, d.program.input_count, number);
    }
}

Test(matmul, products_and_epilogues_agree_with_ref)
{
    for (int number = 0; number < 400; number++) {
        trial t = {0};
        draft d = {0};
        const int rank = 3 + (int)random_below(5) / 2;
        const uint32_t m = 1U << (rank - 3), n = 2 * m, k = 4 * m, batch = m - 1;
        const tn_dtype dtype = number % 2 ? TN_FLOAT32 : random_dtype(TN_NUMBERS);
        const tn_dtype sum = tn_dtype_in(dtype, TN_HALVES) ? TN_FLOAT32 : dtype;
        random_shape(&t, rank, number % 25 > 1 ? 60000 : 2000000);
        t.launch.inner_rank = 1;
        add_operand(&t, dtype, (random_axes() & batch) | m | k, false);
        add_operand(&t, dtype, (random_axes() & batch) | n | k, false);
        t.spec = (tn_kernel_spec){TN_KERNEL_MATMUL, .dtype = dtype, .output_dtype = dtype};
        if (random_below(3) == 0) {
            add_operand(&t, sum, random_axes() & ~k, false);
            int product = load(&d, sum);
            store(&d,
                  cast(&d, emit(&d, TN_OPCODE_SUBTRACT, sum, product, load(&d, sum), 0), dtype));
            t.spec.program = &d.program;
        }
        add_operand(&t, dtype, ~k, true);
        expect_agreement(&t, t.operand_count - 1, number);
    }
}

/* The last depth has more rows than the most bands of the usual size. */
Test(matmul, a_row_by_a_row_major_matrix_agrees_with_ref_across_its_bands)
{
    static const int64_t depths[] = {511, 512, 513, 1031, 32771};
    enum { N = 2, K = 4, COLUMNS = 259 };
    for (int number = 0; number < 5; number++) {
        trial t = {.launch = {.rank = 3, .inner_rank = 1}, .shape = {1, COLUMNS, depths[number]}};
        draft d = {0};
        add_operand(&t, TN_FLOAT32, K, true);
        add_operand(&t, TN_FLOAT32, N | K, true);
        t.strides[1][1] = 1;
        t.strides[1][2] = COLUMNS;
        add_operand(&t, TN_FLOAT32, N, false);
        int product = load(&d, TN_FLOAT32);
        store(&d, emit(&d, TN_OPCODE_SUBTRACT, TN_FLOAT32, product, load(&d, TN_FLOAT32), 0));
        t.spec = (tn_kernel_spec){TN_KERNEL_MATMUL, .dtype = TN_FLOAT32, .output_dtype = TN_FLOAT32,
                                  .program = &d.program};
        add_operand(&t, TN_FLOAT32, N, true);
        expect_agreement(&t, 3, number);
    }
}

/* Widens an operand's buffer to `limit` copies of itself, one for each index. */
static void make_indexed(trial *t, int place, int64_t limit)
{
    const size_t bytes = (size_t)t->lengths[place] * tn_dtype_size(t->operands[place].dtype);
    char *buffer = realloc(t->operands[place].buffer, bytes * (size_t)limit);
    cr_assert_not_null(buffer);
    for (size_t i = bytes; i < bytes * (size_t)limit; i++)
        buffer[i] = buffer[(i + 8 * (i / bytes)) % bytes];
    t->operands[place].buffer = buffer;
    t->launch.index_stride = t->lengths[place];
    t->launch.index_minimum = -limit;
    t->launch.index_limit = limit;
    t->lengths[place] *= limit;
}

Test(indexed, gathers_and_scatters_agree_with_ref)
{
    for (int number = 0; number < 450; number++) {
        trial t = {0};
        const bool gathers = number % 3 == 0, sums = number % 3 == 1;
        const tn_dtype dtype = random_dtype(sums ? TN_ARITHMETIC : TN_ALL_DTYPES);
        const int rank = 1 + (int)random_below(3);
        random_shape(&t, rank, number % 10 ? 3000 : 100000);
        add_operand(&t, dtype, random_axes(), random_below(2));
        add_operand(&t, TN_INT64, (uint32_t)random_below(8), random_below(2));
        add_operand(&t, dtype, gathers ? ALL_AXES : ~(1U << (rank - 1)), true);
        make_indexed(&t, gathers ? 0 : 2, 4);
        t.spec = (tn_kernel_spec){gathers ? TN_KERNEL_GATHER : TN_KERNEL_SCATTER,
                                  sums ? TN_FOLD_SUM : TN_FOLD_NONE, dtype, dtype, NULL};
        expect_agreement(&t, 2, number);
    }
}
