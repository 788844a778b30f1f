/* What the real NVRTC makes of the kernels. It needs no driver, and with --verbose it lists
 * each kernel's figures. */
#include "compile.h"
#include "kernels/named_parameters.h"
#include "named/methods.h"
#include "source.h"

#include <tenon/cuda.h>

#include <criterion/criterion.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
#define STEP(NAME, type, ...) \
    { \
        .opcode = TN_OPCODE_##NAME, .dtype = TN_##type, .args = { __VA_ARGS__ } \
    }

static const tn_instruction add_code[] = {STEP(LOAD, FLOAT32, 0), STEP(LOAD, FLOAT32, 1),
                                          STEP(ADD, FLOAT32, 0, 1)};
static const tn_program add = {add_code, (const uint16_t[]){2}, COUNT(add_code), 2, 0, 1};

static const tn_instruction halves_code[] = {STEP(LOAD, FLOAT16, 0), STEP(CAST, FLOAT32, 0),
                                             STEP(TANH, FLOAT32, 1), STEP(CAST, BFLOAT16, 2),
                                             STEP(CAST, FLOAT16, 2)};
static const tn_program halves = {
    halves_code, (const uint16_t[]){3, 4}, COUNT(halves_code), 1, 0, 2};
static const tn_program widen = {halves_code, (const uint16_t[]){1}, 2, 1, 0, 1};

static const tn_kernel_spec add_map = {.kind = TN_KERNEL_MAP, .program = &add};
static const tn_kernel_spec half_map = {.kind = TN_KERNEL_MAP, .program = &halves};
static const tn_kernel_spec sum = {TN_KERNEL_REDUCE, TN_FOLD_SUM, 0, TN_FLOAT32, &add};
static const tn_kernel_spec half_argmax = {TN_KERNEL_REDUCE, TN_FOLD_ARGMAX, 0, TN_INT64, &widen};
static const tn_kernel_spec gather = {TN_KERNEL_GATHER, 0, TN_FLOAT32, TN_FLOAT32, NULL};
static const tn_kernel_spec scatter = {TN_KERNEL_SCATTER, TN_FOLD_SUM, TN_FLOAT64, TN_FLOAT64,
                                       NULL};

#define RANKS(outer, inner) .fixed_rank = 1, .outer_rank = (outer), .inner_rank = (inner)
#define ALL_WIDE .access = {CUDA_WIDE, CUDA_WIDE, CUDA_WIDE}

#define NAMED(method, ...) .named = {CUDA_##method, .dtype = __VA_ARGS__}
#define ROWS(width, steps) CUDA_NAMED, width, RANKS(1, 1), .unroll = (steps)
#define HELD_ROWS(width) ROWS(width, 16 / (width)), .held = 1, ALL_WIDE
#define ANY_ROWS CUDA_NAMED, 1, .unroll = 1
#define WINDOWS CUDA_NAMED, 1, RANKS(4, 2)

/* What a kernel is held to. */
typedef struct figures {
    int warps;     /* at least, that registers and shared memory allow a multiprocessor */
    int load_bits; /* at least, of the widest load, and the same of the widest store */
    int store_bits;
    int bytes_together; /* at least, that a thread loads with no branch or store between */
    bool divides;       /* whether it may have a division of 64-bit integers */
} figures;

static const struct sample {
    const char *name;
    figures wanted;
    const tn_kernel_spec *spec;
    cuda_variant variant;
} samples[] = {
    {"map", {32, 128, 128, 32, false}, &add_map, {CUDA_MAP, 4, RANKS(1, 0), ALL_WIDE}},
    {"map, halves", {32, 128, 128, 16, false}, &half_map, {CUDA_MAP, 8, RANKS(2, 0), ALL_WIDE}},
    {"map, small", {32, 32, 32, 8, false}, &add_map, {CUDA_MAP, .width = 1}},
    {"map, huge",
     {32, 32, 32, 32, true},
     &add_map,
     {CUDA_MAP, 4, RANKS(3, 0), .huge = 1, .interleaved = 1}},
    {"transpose",
     {24, 32, 32, 64, false},
     &add_map,
     {CUDA_TRANSPOSE, 4, RANKS(1, 2), .tile = 64, .access = {CUDA_TILED}}},
    {"reduce, small", {32, 32, 32, 8, false}, &sum, {CUDA_REDUCE, 1, .unroll = 1}},
    {"reduce, rows",
     {32, 128, 32, 128, false},
     &sum,
     {CUDA_REDUCE, 4, RANKS(1, 1), .unroll = 4, ALL_WIDE}},
    {"reduce, columns",
     {32, 128, 32, 128, false},
     &sum,
     {CUDA_REDUCE, 4, RANKS(1, 1), .unroll = 4, .columns = 1, ALL_WIDE}},
    {"reduce, odd",
     {32, 32, 32, 64, false},
     &sum,
     {CUDA_REDUCE, 1, RANKS(1, 1), .unroll = 8, .columns = 1}},
    {"argmax",
     {16, 16, 64, 64, false},
     &half_argmax,
     {CUDA_REDUCE, 8, RANKS(2, 1), .unroll = 4, .columns = 1}},
    {"argmax, huge",
     {8, 16, 64, 32, true},
     &half_argmax,
     {CUDA_REDUCE, 4, RANKS(2, 1), .unroll = 4, .columns = 1, .huge = 1}},
    {"gather",
     {32, 128, 128, 16, false},
     &gather,
     {CUDA_GATHER, 4, RANKS(2, 0), .access = {CUDA_WIDE, CUDA_SAME, CUDA_WIDE}}},
    {"gather, huge",
     {32, 128, 128, 32, true},
     &gather,
     {CUDA_GATHER, 4, RANKS(2, 0), .huge = 1, .access = {0, CUDA_WIDE, CUDA_WIDE}}},
    {"scatter", {32, 64, 64, 16, false}, &scatter, {CUDA_SCATTER, .width = 1}},
    {"scatter, sorted", {16, 64, 64, 128, false}, &scatter, {CUDA_SORTED_SCATTER, 1, RANKS(1, 1)}},
    {"radix sort", {16, 32, 32, 16, false}, &scatter, {CUDA_SORT, 1, RANKS(0, 0)}},
    {"softmax",
     {32, 128, 128, 64, false},
     &cuda_named_spec,
     {HELD_ROWS(4), NAMED(SOFTMAX, TN_FLOAT32)}},
    {"softmax_backward, huge",
     {16, 32, 32, 4, true},
     &cuda_named_spec,
     {ANY_ROWS, .huge = 1, NAMED(SOFTMAX_BACKWARD, TN_FLOAT32, .options = LOGARITHM)}},
    {"attention_weights",
     {32, 128, 128, 32, false},
     &cuda_named_spec,
     {HELD_ROWS(8), NAMED(ATTENTION_WEIGHTS, TN_FLOAT16, TN_BOOL, MASKED)}},
    {"label_loss, small",
     {32, 32, 32, 4, false},
     &cuda_named_spec,
     {ANY_ROWS, NAMED(LABEL_LOSS, TN_FLOAT32)}},
    {"label_total",
     {32, 32, 32, 4, false},
     &cuda_named_spec,
     {ANY_ROWS, NAMED(LABEL_TOTAL, TN_FLOAT32)}},
    {"label_loss_backward, long and odd",
     {32, 16, 16, 16, false},
     &cuda_named_spec,
     {ROWS(1, 8), NAMED(LABEL_LOSS_BACKWARD, TN_BFLOAT16)}},
    {"normalize",
     {32, 128, 128, 64, false},
     &cuda_named_spec,
     {HELD_ROWS(4), NAMED(NORMALIZE, TN_FLOAT32, .options = CENTRES)}},
    {"normalize_backward, long",
     {24, 128, 128, 32, false},
     &cuda_named_spec,
     {ROWS(8, 2), ALL_WIDE,
      NAMED(NORMALIZE_BACKWARD, TN_FLOAT16, .options = CENTRES | PER_CHANNEL)}},
    {"normalize_backward",
     {24, 128, 128, 128, false},
     &cuda_named_spec,
     {HELD_ROWS(4), NAMED(NORMALIZE_BACKWARD, TN_FLOAT32, .options = CENTRES)}},
    {"weight_gradients",
     {32, 32, 32, 128, false},
     &cuda_named_spec,
     {ROWS(1, 8), .columns = 1, NAMED(WEIGHT_GRADIENTS, TN_FLOAT32, .options = CENTRES)}},
    {"cumulative_sum",
     {32, 128, 128, 48, false},
     &cuda_named_spec,
     {HELD_ROWS(4), NAMED(CUMULATIVE_SUM, TN_FLOAT32)}},
    {"sort_tiles",
     {32, 64, 64, 8, false},
     &cuda_named_spec,
     {CUDA_NAMED, 1, RANKS(1, 1), NAMED(SORT_TILES, TN_FLOAT64, TN_INT32)}},
    {"merge_runs",
     {32, 32, 32, 4, false},
     &cuda_named_spec,
     {CUDA_NAMED, 1, RANKS(1, 1), NAMED(MERGE_RUNS, TN_FLOAT32, TN_INT32)}},
    {"im2col", {32, 32, 32, 4, false}, &cuda_named_spec, {WINDOWS, NAMED(IM2COL, TN_FLOAT32)}},
    {"col2im", {32, 32, 32, 4, false}, &cuda_named_spec, {WINDOWS, NAMED(COL2IM, TN_FLOAT32)}},
    {"max_pool", {32, 16, 16, 2, false}, &cuda_named_spec, {WINDOWS, NAMED(MAX_POOL, TN_FLOAT16)}},
    {"find_winners",
     {32, 32, 32, 4, false},
     &cuda_named_spec,
     {WINDOWS, NAMED(FIND_WINNERS, TN_FLOAT32)}},
};

TN_EMBED(swiglu_source, TN_FILE("swiglu/parameters.h") TN_FILE("swiglu/kernels.cu"));
TN_EMBED(scan_source, TN_FILE("selective_scan/job.h") TN_FILE("selective_scan/lanes.h")
                          TN_FILE("selective_scan/kernels.cu"));

/* Frees the source. */
static cuda_report compile(char *source, int architecture, bool to_ptx)
{
    cuda_target target;
    cuda_image image;
    cuda_report report;
    cr_assert_eq(cuda_choose_target(architecture, false, &target), TN_OK, "%s", tn_last_error());
    cr_assert(target.architecture == architecture && !target.is_virtual);
    target.is_virtual = to_ptx;
    cr_assert_eq(cuda_compile(&target, source, &image, &report), TN_OK, "%s", tn_last_error());
    cr_assert(report.log && report.ptx.bytes);
    free(source);
    free(image.bytes);
    return report;
}

static void discard(cuda_report report)
{
    free(report.log);
    free(report.ptx.bytes);
}

static int occurrences(const char *text, const char *part)
{
    int count = 0;
    for (const char *at = strstr(text, part); at; at = strstr(at + 1, part))
        count++;
    return count;
}

static int greater(int a, int b)
{
    return a > b ? a : b;
}

/* The largest of the numbers that come just before `unit`. */
static int most_of(const char *log, const char *unit)
{
    int most = 0;
    for (const char *at = strstr(log, unit); at; at = strstr(at + 1, unit)) {
        const char *digits = at;
        while (digits[-1] != ' ')
            digits--;
        most = greater(most, (int)strtol(digits, NULL, 10));
    }
    return most;
}

/* From the limits in NVIDIA's programming guide. Registers are handed out 8 a thread at a time. */
static int warps_allowed(int architecture, int threads, int registers, int shared)
{
    bool is_turing = architecture == 75;
    int block = threads / CUDA_WARP;
    int room = (is_turing ? 64 : architecture == 80 ? 164 : 228) << 10;
    int limits[] = {is_turing ? 16 : 32, (is_turing ? 32 : 64) / block,
                    4 * (512 / ((registers + 7) / 8 * 8)) / block,
                    room / (shared + (is_turing ? 1 : 1024))};
    int blocks = limits[0];
    for (int i = 1; i < COUNT(limits); i++)
        blocks = limits[i] < blocks ? limits[i] : blocks;
    return blocks * block;
}

/* Of an instruction such as "ld.global.v4.u32". */
static int bits_moved(const char *instruction)
{
    const char *end = instruction + strcspn(instruction, " \t"), *type = end;
    while (*type != '.')
        type--;
    int count = strncmp(type - 3, ".v", 2) == 0 ? type[-1] - '0' : 1;
    return count * (int)strtol(type + 2, NULL, 10);
}

/* Changes the text. */
static figures read_ptx(char *ptx)
{
    figures found = {0};
    int together = 0;
    char *rest = NULL;
    for (char *line = strtok_r(ptx, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        const char *load = strstr(line, "ld.global."), *store = strstr(line, "st.global.");
        if (load) {
            found.load_bits = greater(found.load_bits, bits_moved(load));
            together += bits_moved(load) / 8;
            found.bytes_together = greater(found.bytes_together, together);
        }
        if (store)
            found.store_bits = greater(found.store_bits, bits_moved(store));
        if (store || line[0] == '$' || strstr(line, "bra") || strstr(line, "bar.sync"))
            together = 0;
        found.divides |= strstr(line, "div.s64") || strstr(line, "div.u64") ||
                         strstr(line, "rem.s64") || strstr(line, "rem.u64");
    }
    return found;
}

/* Of several kernels in one source, it takes the most registers and the widest accesses. */
static void review(const char *name, char *source, int threads, figures wanted, int architecture)
{
    cuda_report report = compile(source, architecture, false);
    int kernels = occurrences(report.log, "Function properties for");
    int clean =
        occurrences(report.log, " 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads");
    cr_expect(kernels > 0 && clean == kernels && !strstr(report.log, "warning"), "%s: %s", name,
              report.log);

    int registers = most_of(report.log, " registers"), shared = most_of(report.log, " bytes smem");
    figures found = read_ptx(report.ptx.bytes);
    found.warps = warps_allowed(architecture, threads, registers, shared);
    char line[256];
    snprintf(line, sizeof line,
             "sm_%d %s: %d registers, %d shared bytes, %d warps, loads of %d bits and %d bytes "
             "together, stores of %d bits%s",
             architecture, name, registers, shared, found.warps, found.load_bits,
             found.bytes_together, found.store_bits, found.divides ? ", 64-bit division" : "");
    cr_log_info("%s", line);
    cr_expect(found.warps >= wanted.warps && found.load_bits >= wanted.load_bits &&
                  found.store_bits >= wanted.store_bits &&
                  found.bytes_together >= wanted.bytes_together && found.divides <= wanted.divides,
              "%s", line);
    discard(report);
}

static void review_sample(const struct sample *sample, int architecture)
{
    review(sample->name, cuda_source_of(sample->spec, &sample->variant),
           sample->variant.skeleton == CUDA_SORT ? CUDA_WARP : CUDA_BLOCK, sample->wanted,
           architecture);
}

static void review_all(int architecture)
{
    unsigned skeletons = 0, methods = 0;
    for (int i = 0; i < COUNT(samples); i++) {
        review_sample(&samples[i], architecture);
        skeletons |= 1U << samples[i].variant.skeleton;
        if (samples[i].variant.skeleton == CUDA_NAMED)
            methods |= 1U << samples[i].variant.named.method;
    }
    cr_expect_eq(skeletons, (1U << CUDA_SKELETON_END) - 1, "a skeleton has no sample");
    cr_expect_eq(methods, (1U << CUDA_METHOD_END) - 1, "a named method has no sample");
}

Test(nvrtc, no_skeleton_spills_or_misses_its_figures_on_sm_75)
{
    review_all(75);
}

Test(nvrtc, no_skeleton_spills_or_misses_its_figures_on_sm_80)
{
    review_all(80);
}

Test(nvrtc, no_skeleton_spills_or_misses_its_figures_on_sm_90)
{
    review_all(90);
}

Test(nvrtc, no_shipped_plugin_spills_or_misses_its_figures)
{
    for (int architecture = 75; architecture <= 90; architecture += 15) {
        review("swiglu", cuda_foreign_source("typedef float real;", swiglu_source), 256,
               (figures){32, 32, 32, 12, true}, architecture);
        review("selective_scan", cuda_foreign_source("typedef float real;", scan_source), 64,
               (figures){24, 32, 32, 12, true}, architecture);
    }
}

Test(nvrtc, the_contiguous_float32_map_moves_128_bits_at_a_time)
{
    cuda_report report = compile(cuda_source_of(&add_map, &samples[0].variant), 90, true);
    const char *ptx = report.ptx.bytes;
    cr_expect_eq(occurrences(ptx, "ld.global.v4."), 2, "%s", ptx);
    cr_expect_eq(occurrences(ptx, "st.global.v4."), 1, "%s", ptx);
    discard(report);
}

/* The emulator leaves the assembler out, so each piece of inline PTX must meet it here. */
Test(nvrtc, all_inline_ptx_assembles)
{
    static const tn_instruction code[] = {
        STEP(LOAD, FLOAT16, 0),       STEP(CAST, FLOAT32, 0),       STEP(EXP, FLOAT32, 1),
        STEP(MAXIMUM, FLOAT32, 1, 2), STEP(MINIMUM, FLOAT32, 1, 2), STEP(CAST, FLOAT16, 3),
        STEP(CAST, BFLOAT16, 4)};
    const tn_program program = {code, (const uint16_t[]){5, 6}, COUNT(code), 1, 0, 2};
    const tn_kernel_spec spec = {.kind = TN_KERNEL_MAP, .program = &program};
    const cuda_variant variant = {CUDA_MAP, .width = 1};
    cuda_report report = compile(cuda_source_of(&spec, &variant), 90, false);
    char *source = cuda_source_of(&spec, &variant);
    cr_expect_gt(occurrences(source, "asm(\""), 0);
    for (char *at = source; (at = strstr(at, "asm(\"")); at++) {
        at += strlen("asm(\"");
        at += strcspn(at, " ");
        *at = '\0';
        const char *opcode = (char *)memrchr(source, '"', (size_t)(at - source)) + 1;
        cr_expect_not_null(strstr(report.ptx.bytes, opcode), "%s is not tried", opcode);
    }
    free(source);
    discard(report);
}

Test(nvrtc, a_gpu_newer_than_nvrtc_gets_ptx_and_an_ancient_one_an_error)
{
    cuda_target target;
    cr_assert_eq(cuda_choose_target(990, false, &target), TN_OK);
    cr_expect(target.is_virtual && target.architecture >= 90);
    cr_expect_eq(cuda_choose_target(35, false, &target), TN_ERROR_DEVICE);
    cr_expect_not_null(strstr(tn_last_error(), "sm_35"));
}

/* Every opcode that takes `dtype`, each on the first input, then that input cast to each dtype. */
static int every_opcode(tn_dtype dtype, tn_instruction *code)
{
    int count = 0;
    code[count++] = (tn_instruction){.opcode = TN_OPCODE_LOAD, .dtype = dtype};
    code[count++] = (tn_instruction)STEP(CAST, BOOL, 0);
    for (int opcode = TN_OPCODE_IMMEDIATE; opcode < TN_OPCODE_END; opcode++) {
        if (!tn_dtype_in(dtype, tn_opcode_info_of(opcode)->dtypes))
            continue;
        code[count++] =
            (tn_instruction){.opcode = opcode, .dtype = dtype, .args = {opcode == TN_OPCODE_WHERE}};
    }
    for (int to = TN_BOOL; to < TN_DTYPE_END; to++)
        code[count++] = (tn_instruction){.opcode = TN_OPCODE_CAST, .dtype = to};
    return count;
}

Test(nvrtc, every_opcode_compiles_in_every_dtype)
{
    for (int dtype = TN_BOOL; dtype < TN_DTYPE_END; dtype++) {
        tn_instruction code[TN_OPCODE_END + TN_DTYPE_END];
        tn_program program = {code, (const uint16_t[]){0}, every_opcode(dtype, code), 1, 1, 1};
        tn_kernel_spec spec = {.kind = TN_KERNEL_MAP, .program = &program};
        cuda_report report =
            compile(cuda_source_of(&spec, &(cuda_variant){CUDA_MAP, .width = 1}), 75, true);
        cr_expect_not_null(strstr(report.ptx.bytes, ".entry tenon_map"));
        discard(report);
    }
}

Test(nvrtc, the_most_operands_and_axes_fit_in_parameters_and_shared_memory)
{
    enum { INPUTS = TN_MAX_OPERANDS - 1, LENGTH = 2 * INPUTS - 1 };
    tn_instruction code[LENGTH] = {STEP(LOAD, FLOAT64, 0)};
    for (int i = 1; i < LENGTH; i += 2) {
        code[i] = (tn_instruction)STEP(LOAD, FLOAT64, (i + 1) / 2);
        code[i + 1] = (tn_instruction)STEP(ADD, FLOAT64, i - 1, i);
    }
    tn_program program = {code, (const uint16_t[]){LENGTH - 1}, LENGTH, INPUTS, TN_MAX_IMMEDIATES,
                          1};
    tn_kernel_spec spec = {.kind = TN_KERNEL_MAP, .program = &program};
    review_sample(
        &(struct sample){"widest map", {.divides = true}, &spec, {CUDA_MAP, 1, .huge = 1}}, 75);
    review_sample(
        &(struct sample){"widest transpose",
                         {0},
                         &spec,
                         {CUDA_TRANSPOSE, 2, RANKS(1, 2), .tile = 64, .access = {CUDA_TILED}}},
        75);
}
