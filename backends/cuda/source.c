/* Prints a variant: macros that say what it computes, then the parts of its skeleton. */
#include "source.h"

#include "named/methods.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The files of kernels/, embedded by the build. */
extern const char cuda_parameters_text[], cuda_prelude_text[], cuda_opcodes_text[],
    cuda_access_text[], cuda_program_text[], cuda_map_text[], cuda_transpose_text[],
    cuda_fold_text[], cuda_reduce_text[], cuda_indices_text[], cuda_gather_text[],
    cuda_scatter_text[], cuda_sorted_scatter_text[], cuda_sort_text[];

static const char *const common_parts[] = {cuda_parameters_text, cuda_prelude_text,
                                           cuda_opcodes_text, cuda_access_text, NULL};

static const struct {
    const char *entries[CUDA_MAX_ENTRIES + 1];
    const char *parts[4];
} skeletons[CUDA_SKELETON_END] = {
    [CUDA_MAP] = {{"tenon_map"}, {cuda_program_text, cuda_map_text}},
    [CUDA_TRANSPOSE] = {{"tenon_transpose"}, {cuda_program_text, cuda_transpose_text}},
    [CUDA_REDUCE] = {{"tenon_reduce"}, {cuda_program_text, cuda_fold_text, cuda_reduce_text}},
    [CUDA_GATHER] = {{"tenon_gather"}, {cuda_indices_text, cuda_gather_text}},
    [CUDA_SCATTER] = {{"tenon_scatter"}, {cuda_indices_text, cuda_scatter_text}},
    [CUDA_SORTED_SCATTER] = {{"tenon_scatter_keys", "tenon_scatter_level"},
                             {cuda_indices_text, cuda_sorted_scatter_text}},
    [CUDA_NAMED] = {{"tenon_named"}, {NULL}},
    [CUDA_SORT] = {{"tenon_sort_count", "tenon_sort_scan", "tenon_sort_place"}, {cuda_sort_text}},
};

const char *const *cuda_entries_of(cuda_skeleton skeleton)
{
    return skeletons[skeleton].entries;
}

static void print_expression(FILE *out, const tn_instruction *instruction)
{
    const char *type = tn_dtype_name(instruction->dtype);
    const uint16_t *args = instruction->args;
    const tn_opcode_info *info = tn_opcode_info_of(instruction->opcode);
    switch (instruction->opcode) {
    case TN_OPCODE_LOAD:
        fprintf(out, "in.x%d.lane[lane]", args[0]);
        break;
    case TN_OPCODE_IMMEDIATE:
        fprintf(out, "from_bits<%s>(p.words[OPERAND_COUNT + %d])", type, args[0]);
        break;
    case TN_OPCODE_CONSTANT:
        fprintf(out, "from_bits<%s>(0x%" PRIx64 "ULL)", type, instruction->constant.uint64);
        break;
    case TN_OPCODE_INDEX:
        fputs("in.position.lane[lane]", out);
        break;
    case TN_OPCODE_CAST:
        fprintf(out, "cast<%s>(v%d)", type, args[0]);
        break;
    case TN_OPCODE_BITCAST:
        fprintf(out, "from_bits<%s>(to_bits(v%d))", type, args[0]);
        break;
    default:
        fprintf(out, "op_%s(", info->name);
        for (int i = 0; i < info->argument_count; i++)
            fprintf(out, "%sv%d", i > 0 ? ", " : "", args[i]);
        fputs(")", out);
    }
}

static const char *output_type(const tn_program *program, int output)
{
    return tn_dtype_name(program->instructions[program->outputs[output]].dtype);
}

static void print_program(FILE *out, const tn_program *program)
{
    fputs("#define INPUTS(X)", out);
    for (int i = 0; i < program->instruction_count; i++) {
        const tn_instruction *load = &program->instructions[i];
        if (load->opcode == TN_OPCODE_LOAD)
            fprintf(out, " X(%d, %s, ACCESS_%d)", load->args[0], tn_dtype_name(load->dtype),
                    load->args[0]);
    }
    fputs("\n#define OUTPUTS(X)", out);
    for (int i = 0; i < program->output_count; i++) {
        int operand = program->input_count + i;
        fprintf(out, " X(%d, %s, ACCESS_%d)", operand, output_type(program, i), operand);
    }
    fputs("\n#define PROGRAM", out);
    for (int i = 0; i < program->instruction_count; i++) {
        fprintf(out, " \\\n    %s v%d = ", tn_dtype_name(program->instructions[i].dtype), i);
        print_expression(out, &program->instructions[i]);
        fputs(";", out);
    }
    for (int i = 0; i < program->output_count; i++)
        fprintf(out, " \\\n    out.x%d.lane[lane] = v%d;", program->input_count + i,
                program->outputs[i]);
    fputs("\n", out);
}

static void print_layout(FILE *out, const tn_program *program, const cuda_variant *variant)
{
    int operand_count = program ? program->input_count + program->output_count : 3;
    fprintf(out, "#define OPERAND_COUNT %d\n#define IMMEDIATE_COUNT %d\n", operand_count,
            program ? program->immediate_count : 0);
    for (int i = 0; i < operand_count; i++)
        fprintf(out, "#define ACCESS_%d %d\n", i, variant->access[i]);

    int axes = variant->huge ? TN_MAX_LAUNCH_RANK : CUDA_USUAL_RANK;
    if (variant->fixed_rank) {
        axes = variant->outer_rank + variant->inner_rank;
        fprintf(out, "#define OUTER_RANK %d\n#define INNER_RANK %d\n", variant->outer_rank,
                variant->inner_rank);
    } else {
        fputs("#define OUTER_RANK p.outer_rank\n#define INNER_RANK p.inner_rank\n", out);
    }
    fprintf(out, "#define CUDA_WORD_COUNT CUDA_AXIS_WORD(OPERAND_COUNT, IMMEDIATE_COUNT, %d)\n",
            axes);
    fprintf(out, "#define INDEX_TYPE %s\n", variant->huge ? "int64" : "int32");
    fprintf(out,
            "#define WIDTH %d\nenum { UNROLL = %d, TILE = %d, AXES_UNROLLED = %d,\n"
            "    INTERLEAVED = %d, COLUMNS = %d, HELD = %d };\n",
            variant->width, variant->unroll, variant->tile,
            variant->fixed_rank ? TN_MAX_LAUNCH_RANK : 1, variant->interleaved, variant->columns,
            variant->held);
}

/* Data that is only moved, or added with wrapping, needs one kernel for each size. */
static const char *indexed_type(const tn_kernel_spec *spec)
{
    static const char *const by_size[] = {
        [1] = "uint8", [2] = "uint16", [4] = "uint32", [8] = "uint64"};
    if (spec->fold == TN_FOLD_SUM && tn_dtype_in(spec->dtype, TN_REALS))
        return tn_dtype_name(spec->dtype);
    return by_size[tn_dtype_size(spec->dtype)];
}

static void print_spec(FILE *out, const tn_kernel_spec *spec)
{
    fprintf(out,
            "enum { FOLD = %d, FOLD_SUM = %d, FOLD_PRODUCT = %d, FOLD_MAX = %d,\n"
            "    FOLD_ARGMAX = %d, FOLD_ARGMIN = %d };\n",
            spec->fold, TN_FOLD_SUM, TN_FOLD_PRODUCT, TN_FOLD_MAX, TN_FOLD_ARGMAX, TN_FOLD_ARGMIN);
    if (!spec->program) {
        fprintf(out, "#define VALUE_TYPE %s\n", indexed_type(spec));
        return;
    }
    print_program(out, spec->program);
    if (spec->kind == TN_KERNEL_REDUCE)
        fprintf(out, "#define VALUE x%d\n#define VALUE_TYPE %s\n#define RESULT_TYPE %s\n",
                spec->program->input_count, output_type(spec->program, 0),
                tn_dtype_name(spec->output_dtype));
}

static void print_parts(FILE *out, const char *const *parts)
{
    for (; *parts; parts++)
        fputs(*parts, out);
}

/* glibc's open_memstream drops what it has no memory for, and reports no error. */
typedef struct growing_text {
    char *bytes;
    size_t size;
    bool is_cut;
} growing_text;

static ssize_t append(void *context, const char *bytes, size_t size)
{
    growing_text *text = context;
    char *grown = realloc(text->bytes, text->size + size + 1);
    if (!grown) {
        text->is_cut = true;
        return 0;
    }
    *(char *)mempcpy(grown + text->size, bytes, size) = '\0';
    text->bytes = grown;
    text->size += size;
    return (ssize_t)size;
}

char *cuda_source_of(const tn_kernel_spec *spec, const cuda_variant *variant)
{
    growing_text text = {0};
    FILE *out = fopencookie(&text, "w", (cookie_io_functions_t){.write = append});
    if (!out)
        return NULL;
    print_layout(out, spec->program, variant);
    if (variant->skeleton != CUDA_SORT)
        print_spec(out, spec);
    print_parts(out, common_parts);
    print_parts(out, skeletons[variant->skeleton].parts);
    if (variant->skeleton == CUDA_NAMED)
        cuda_print_method(out, variant);
    if (fclose(out) != 0 || text.is_cut) {
        free(text.bytes);
        return NULL;
    }
    return text.bytes;
}

char *cuda_foreign_source(const char *definitions, const char *source)
{
    static const char prelude[] = "typedef signed char int8_t;\ntypedef unsigned char uint8_t;\n"
                                  "typedef short int16_t;\ntypedef unsigned short uint16_t;\n"
                                  "typedef int int32_t;\ntypedef unsigned uint32_t;\n"
                                  "typedef long int64_t;\ntypedef unsigned long uint64_t;\n"
                                  "#define INFINITY __int_as_float(0x7f800000)\n"
                                  "#define NAN __int_as_float(0x7fffffff)\n";

    char *text;
    if (asprintf(&text, "%s%s\n#line 1\n%s\n", prelude, definitions, source) < 0)
        return NULL;
    /* An embedded file may start with a byte order mark. */
    for (char *mark = text; (mark = strstr(mark, "\n\xEF\xBB\xBF"));)
        memset(mark + 1, ' ', 3);
    return text;
}
