/* tenon eval. All that it knows of an op comes from the op's record. */
#include "tensors.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { NAME_BYTES = 80 };

typedef struct request {
    const tn_op *op; /* NULL for a conversion */
    const tn_op_def *def;
    const char *inputs[TN_MAX_INPUTS];
    int input_count;
    tn_attribute attributes[TN_MAX_ATTRIBUTES];
    uint32_t given; /* a bit for each attribute */
    tn_load_options load;
    delivery results;
} request;

/* ---- Conversions: the calls of <tenon/sparse.h> are no ops, but are asked for as if they were
 * ---- */

#define CONVERSION(NAME) \
    static tn_tensor *run_##NAME(const tn_op_call *call) \
    { \
        return tn_##NAME(call->inputs[0]); \
    }
CONVERSION(to_dense)
CONVERSION(to_sparse)
CONVERSION(sparse_values)
CONVERSION(sparse_coordinates)

static tn_tensor *run_sparse(const tn_op_call *call)
{
    return tn_sparse(call->inputs[0], call->inputs[1], call->attributes[0].list);
}

static const tn_attribute_def shape_attribute = {
    .name = "shape", .type = TN_ATTRIBUTE_LIST, .required = true};

static const tn_op_def conversions[] = {
    {.name = "to_dense", .input_count = 1, .lower = run_to_dense},
    {.name = "to_sparse", .input_count = 1, .lower = run_to_sparse},
    {.name = "sparse_values", .input_count = 1, .lower = run_sparse_values},
    {.name = "sparse_coordinates", .input_count = 1, .lower = run_sparse_coordinates},
    {.name = "sparse",
     .input_count = 2,
     .attributes = &shape_attribute,
     .attribute_count = 1,
     .lower = run_sparse}};

/* NULL if there is none. */
static const tn_op_def *conversion_named(const char *name)
{
    for (size_t i = 0; i < sizeof conversions / sizeof *conversions; i++)
        if (strcmp(name, conversions[i].name) == 0)
            return &conversions[i];
    return NULL;
}

static tn_status convert(const request *r, tn_tensor *const *inputs, tn_tensor **output)
{
    if (r->input_count != r->def->input_count)
        return tn_fail(TN_ERROR_ARGUMENT, "%s: it takes %d inputs, not %d", r->def->name,
                       r->def->input_count, r->input_count);
    return tn_status_of(
        *output = r->def->lower(&(tn_op_call){.inputs = inputs, .attributes = r->attributes}));
}

/* ---- Attributes ---- */

/* The end of the integer at the start of the text; NULL if there is none. */
static const char *parse_integer(const char *text, int64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return errno || end == text ? NULL : end;
}

static bool parse_bool(const char *word, int64_t *value)
{
    static const char *const words[] = {"false", "true", "no", "yes", "0", "1"};
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        if (strcasecmp(word, words[i]) == 0) {
            *value = (int64_t)(i % 2);
            return true;
        }
    }
    return false;
}

/* 2,3 or (2, 3) or [2 3] or 2x3. */
static bool parse_list(const char *text, tn_shape *list)
{
    text += strspn(text, " ([");
    for (list->rank = 0; text[strspn(text, " )]")]; list->rank++) {
        text = list->rank < TN_MAX_RANK ? parse_integer(text, &list->sizes[list->rank]) : NULL;
        if (!text || !strchr(",x )]", *text))
            return false;
        text += *text == ',' || *text == 'x';
    }
    return true;
}

static int64_t choice_named(const tn_attribute_def *def, const char *word)
{
    char all[256] = "";
    for (int i = 0; def->choices[i]; i++) {
        if (strcasecmp(word, def->choices[i]) == 0)
            return i;
        snprintf(all + strlen(all), sizeof all - strlen(all), " %s", def->choices[i]);
    }
    exit(complain("--%s takes one of%s, not \"%s\"", def->name, all, word));
}

/* NULL, or what the word should have been. */
static const char *parse_attribute(const tn_attribute_def *def, const char *word,
                                   tn_attribute *value)
{
    const char *end;
    switch (def->type) {
    case TN_ATTRIBUTE_INTEGER:
        end = parse_integer(word, &value->integer);
        return end && !*end ? NULL : "a whole number";
    case TN_ATTRIBUTE_BOOL:
        return parse_bool(word, &value->integer) ? NULL : "true or false";
    case TN_ATTRIBUTE_DTYPE:
        value->integer = dtype_named(word);
        return NULL;
    case TN_ATTRIBUTE_CHOICE:
        value->integer = choice_named(def, word);
        return NULL;
    case TN_ATTRIBUTE_NUMBER:
        return parse_real(word, &value->number) ? NULL : "a number";
    case TN_ATTRIBUTE_LIST:
        return parse_list(word, &value->list) ? NULL : "up to 16 whole numbers, such as 2,3";
    case TN_ATTRIBUTE_TEXT:
        if (tn_attribute_set_text(value, word))
            exit(complain("--%s: %s", def->name, tn_last_error()));
        return NULL;
    case TN_ATTRIBUTE_DEVICE:
        if (tn_device_find(word, &value->device))
            exit(complain_of_last_error());
        return NULL;
    }
    return "a type of value that this command does not know";
}

/* A bool needs no value, but takes the next word if that is one. */
static void take_attribute(request *r, int number, int count, char **words)
{
    const tn_attribute_def *def = &r->def->attributes[number];
    const char *word = optarg;
    if (!word)
        word =
            optind < count && parse_bool(words[optind], &(int64_t){0}) ? words[optind++] : "true";
    const char *expected = parse_attribute(def, word, &r->attributes[number]);
    if (expected)
        exit(complain("--%s takes %s, not \"%s\"", def->name, expected, word));
    r->given |= 1U << number;
}

/* ---- The command line ---- */

static const struct option own_options[] = {{"output", required_argument, NULL, 'o'},
                                            {"compress", no_argument, NULL, 'c'},
                                            {"symmetric", no_argument, NULL, 's'},
                                            {"all", no_argument, NULL, 'a'},
                                            {"exact", no_argument, NULL, 'e'},
                                            {"json", no_argument, NULL, 'j'},
                                            TABLE_OPTIONS,
                                            COMMON_OPTIONS};

/* The op's attributes, with underscores or dashes, and then the command's own options. */
static const struct option *options_for(const tn_op_def *def)
{
    static struct option
        all[2 * (size_t)TN_MAX_ATTRIBUTES + sizeof own_options / sizeof *own_options];
    static char dashed[TN_MAX_ATTRIBUTES][NAME_BYTES];
    struct option *next = all;
    for (int i = 0; i < def->attribute_count; i++) {
        const tn_attribute_def *attribute = &def->attributes[i];
        int takes = attribute->type == TN_ATTRIBUTE_BOOL ? optional_argument : required_argument;
        snprintf(dashed[i], NAME_BYTES, "%s", attribute->name);
        for (char *at = dashed[i]; (at = strchr(at, '_'));)
            *at = '-';
        *next++ = (struct option){attribute->name, takes, NULL, OPTION_FREE + i};
        *next++ = (struct option){dashed[i], takes, NULL, OPTION_FREE + i};
    }
    memcpy(next, own_options, sizeof own_options);
    return all;
}

static void take_word(request *r, const char *word)
{
    if (!r->def) {
        r->def = conversion_named(word);
        if (!r->def && tn_op_find(word, &r->op))
            exit(complain_of_last_error());
        r->def = r->def ? r->def : tn_op_definition(r->op);
    } else if (r->input_count == TN_MAX_INPUTS) {
        exit(complain("no op takes more than %d inputs", TN_MAX_INPUTS));
    } else {
        r->inputs[r->input_count++] = word;
    }
}

/* A plugin may be named after the op that it brings. */
static void load_plugins(int count, char **words)
{
    for (int i = 1; i < count && strcmp(words[i], "--") != 0; i++) {
        bool joined = strncmp(words[i], "--plugin=", strlen("--plugin=")) == 0;
        if ((joined || strcmp(words[i - 1], "--plugin") == 0) &&
            tn_plugin_load(words[i] + (joined ? strlen("--plugin=") : 0)))
            exit(complain_of_last_error());
    }
}

/* getopt never sees a word that is an input, so -1 and -inf are numbers and not options. */
static void read_words(request *r, int count, char **words)
{
    bool options_ended = false;
    while (optind < count) {
        const char *word = words[optind];
        if (options_ended || word[0] != '-' || !word[1] || parse_real(word, &(double){0})) {
            take_word(r, words[optind++]);
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
            optind++;
        } else if (word[1] == 'o' && (word[2] || optind + 1 < count)) {
            r->results.path = word[2] ? word + 2 : words[++optind];
            optind++;
        } else if (word[1] == 'o') {
            exit(complain("-o needs a file"));
        } else {
            int option = next_option(&eval_command, count, words,
                                     r->def ? options_for(r->def) : own_options, true);
            take_table_option(option, &r->load);
            r->results.path = option == 'o' ? optarg : r->results.path;
            r->results.save.compress |= option == 'c';
            r->results.save.symmetric |= option == 's';
            r->results.print.all |= option == 'a';
            r->results.exact |= option == 'e';
            r->results.as_json |= option == 'j';
            if (r->def && option >= OPTION_FREE)
                take_attribute(r, option - OPTION_FREE, count, words);
        }
    }
}

/* ---- Running ---- */

/* NULL for an optional input that is left out. */
static tn_tensor *input_from(const request *r, int number)
{
    const char *word = r->inputs[number];
    tn_tensor *scalar = scalar_from(word);
    if (scalar || strcasecmp(word, "none") == 0)
        return scalar;
    source from;
    tn_status status = open_source(word, &r->load, &from);
    tn_tensor *x = status ? tn_error(status) : tn_archive_get(from.archive, from.picked);
    /* A table of whole numbers is int64 only by a guess, which an op of floats overrules. */
    uint32_t allowed = number == 0 ? r->def->dtypes : 0;
    if (is_table(&from) && !r->load.table_dtype && tn_dtype_of(x) == TN_INT64 &&
        !tn_dtype_in(TN_INT64, allowed) && tn_dtype_in(TN_FLOAT64, allowed))
        x = tn_astype(x, TN_FLOAT64);
    tn_archive_free(from.archive);
    return x;
}

/* The outputs, and then the inputs that were written, unless `outputs_only` leaves any. */
static tn_status evaluate(const request *r, bool outputs_only, tn_archive *results)
{
    tn_tensor *inputs[TN_MAX_INPUTS] = {0}, *outputs[TN_MAX_OUTPUTS] = {0};
    for (int i = 0; i < r->input_count; i++) {
        inputs[i] = input_from(r, i);
        if (inputs[i] && r->def->writes >> i & 1 && !tn_device_of(inputs[i]))
            inputs[i] = tn_copy(inputs[i]); /* a number has no memory to write */
        if (inputs[i] && tn_status_of(inputs[i]))
            return tn_status_of(inputs[i]);
    }
    int count = 1;
    char name[NAME_BYTES];
    tn_status status = r->op
                           ? tn_op_invoke(r->op, inputs, r->input_count, r->attributes,
                                          tn_op_definition(r->op)->attribute_count, outputs, &count)
                           : convert(r, inputs, outputs);
    for (int i = 0; !status && i < count; i++) {
        snprintf(name, sizeof name, count > 1 ? "output%d" : "output", i);
        status = tn_archive_put(results, name, outputs[i]);
    }
    for (int i = 0; !status && !(outputs_only && count) && i < r->input_count; i++) {
        snprintf(name, sizeof name, "input%d", i);
        if (inputs[i] && r->def->writes >> i & 1)
            status = tn_archive_put(results, name, inputs[i]);
    }
    return status;
}

static int run(int count, char **words)
{
    request r = {0};
    load_plugins(count, words);
    read_words(&r, count, words);
    if (!r.def)
        return complain("eval needs an op; `tenon ops` lists them");
    for (int i = 0; i < r.def->attribute_count; i++) {
        if (r.given >> i & 1)
            continue;
        if (r.def->attributes[i].required)
            return complain("%s needs --%s; see `tenon ops %s`", r.def->name,
                            r.def->attributes[i].name, r.def->name);
        r.attributes[i] = r.def->attributes[i].fallback;
    }
    tn_scope *scope = tn_scope_open();
    tn_archive *results = tn_archive_new();
    tn_status status = evaluate(&r, r.results.path && !holds_several(r.results.path), results);
    if (!status)
        status = deliver(&r.results, results, "op", r.def->name);
    int result = status ? complain_of_last_error() : EXIT_SUCCESS;
    tn_archive_free(results);
    tn_scope_close(scope);
    return result;
}

const command eval_command = {
    "eval", "runs one op on files or numbers",
    "usage: tenon eval OP INPUT... [--ATTRIBUTE VALUE]... [-o FILE] [OPTION]...\n\n"
    "An input is a file, a number, true, false, or none for an optional one that is left out.\n"
    "`tenon ops OP` names the attributes. A list is written 2,3 and a bool needs no value.\n"
    "The results are output (or output0, output1...), and inputN for each input that the op\n"
    "writes. No input file is changed. OP may also be a conversion: to_dense, to_sparse,\n"
    "sparse_coordinates, sparse_values, or sparse COORDINATES VALUES --shape 3,4.\n\n"
    "  -o, --output FILE  saves the results in place of printing them\n"
    "  --compress         deflates an .npz\n"
    "  --symmetric        keeps one triangle in a Matrix Market file\n"
    "  --all              never shortens\n"
    "  --exact            prints the full-precision form\n" SHARED_HELP
    "Example: tenon eval softmax logits.npy --axis -1 -o probabilities.npy\n",
    run};
