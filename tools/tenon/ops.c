/* tenon ops. */
#include "command.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *const type_names[] = {
    [TN_ATTRIBUTE_INTEGER] = "integer", [TN_ATTRIBUTE_BOOL] = "bool",
    [TN_ATTRIBUTE_DTYPE] = "dtype",     [TN_ATTRIBUTE_CHOICE] = "choice",
    [TN_ATTRIBUTE_NUMBER] = "number",   [TN_ATTRIBUTE_LIST] = "list",
    [TN_ATTRIBUTE_DEVICE] = "device",   [TN_ATTRIBUTE_TEXT] = "text"};

static json_t *default_of(const tn_attribute_def *def)
{
    const tn_attribute *value = &def->fallback;
    switch (def->type) {
    case TN_ATTRIBUTE_INTEGER:
        return json_integer(value->integer);
    case TN_ATTRIBUTE_BOOL:
        return json_boolean(value->integer);
    case TN_ATTRIBUTE_DTYPE:
        return json_text(value->integer ? tn_dtype_name((tn_dtype)value->integer) : NULL);
    case TN_ATTRIBUTE_CHOICE:
        return json_text(def->choices[value->integer]);
    case TN_ATTRIBUTE_NUMBER:
        return isfinite(value->number) ? json_real(value->number)
                                       : json_sprintf("%g", value->number);
    case TN_ATTRIBUTE_TEXT:
        return json_text(value->text);
    case TN_ATTRIBUTE_LIST: {
        json_t *list = json_array();
        for (int i = 0; i < value->list.rank; i++)
            json_array_append_new(list, json_integer(value->list.sizes[i]));
        return list;
    }
    default:
        return json_null();
    }
}

static json_t *gather_attribute(const tn_attribute_def *def)
{
    json_t *facts = json_pack("{ss ss sb}", "name", def->name, "type", type_names[def->type],
                              "required", def->required);
    if (!def->required)
        json_object_set_new(facts, "default", default_of(def));
    json_t *choices = def->choices ? json_array() : NULL;
    for (int i = 0; choices && def->choices[i]; i++)
        json_array_append_new(choices, json_text(def->choices[i]));
    if (choices)
        json_object_set_new(facts, "choices", choices);
    return facts;
}

static const char *gradient_of(const tn_op_def *def)
{
    if (def->flags & TN_OP_CONSTANT || (def->writes && def->flags & TN_OP_ELEMENTWISE))
        return "none";
    return def->vjp ? "own" : def->lower ? "derived" : "missing";
}

static json_t *gather(const tn_op *op)
{
    const tn_op_def *def = tn_op_definition(op);
    json_t *attributes = json_array(), *dtypes = json_array(), *kernels = json_array();
    for (int i = 0; i < def->attribute_count; i++)
        json_array_append_new(attributes, gather_attribute(&def->attributes[i]));
    for (tn_dtype dtype = TN_BOOL; dtype < TN_DTYPE_END; dtype++)
        if (!def->dtypes || tn_dtype_in(dtype, def->dtypes))
            json_array_append_new(dtypes, json_string(tn_dtype_name(dtype)));
    for (int i = 0; tn_backend_at(i); i++)
        if (tn_op_has_kernel(op, tn_backend_at(i)))
            json_array_append_new(kernels, json_string(tn_backend_at(i)));
    return json_pack("{ss so si si so so ss so so so}", "name", def->name, "summary",
                     json_text(def->summary), "inputs", def->input_count, "optional_inputs",
                     def->optional_inputs, "attributes", attributes, "dtypes", dtypes, "gradient",
                     gradient_of(def), "kernels", kernels, "gradient_order",
                     def->gradient_order ? json_integer(def->gradient_order) : json_null(),
                     "plugin", json_text(tn_op_origin(op)));
}

static void print_words(const char *label, const json_t *list)
{
    fputs(label, stdout);
    for (size_t i = 0; i < json_array_size(list); i++)
        printf(" %s", json_string_value(json_array_get(list, i)));
    fputs(json_array_size(list) ? "" : " none", stdout);
}

static void describe(const tn_op_def *def, const json_t *facts)
{
    printf("%s: %s\n  inputs: %d", def->name, def->summary, def->input_count);
    if (def->optional_inputs)
        printf(", of which the last %d may be left out", def->optional_inputs);
    for (int i = 0; i < def->attribute_count; i++) {
        const json_t *attribute = json_array_get(json_object_get(facts, "attributes"), (size_t)i);
        printf("\n  attribute %s: %s", def->attributes[i].name,
               type_names[def->attributes[i].type]);
        if (def->attributes[i].choices)
            print_words(" of", json_object_get(attribute, "choices"));
        fputs(def->attributes[i].required ? ", required" : ", by default ", stdout);
        if (!def->attributes[i].required)
            json_dumpf(json_object_get(attribute, "default"), stdout,
                       JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    }
    print_words("\n  dtypes:", json_object_get(facts, "dtypes"));
    printf("\n  gradient: %s", gradient_of(def));
    if (def->gradient_order)
        printf(", up to order %d", def->gradient_order);
    print_words("\n  named kernels:", json_object_get(facts, "kernels"));
    if (json_is_string(json_object_get(facts, "plugin")))
        printf("\n  plugin: %s", json_string_value(json_object_get(facts, "plugin")));
    puts("");
}

static void list_all(bool as_json)
{
    json_t *all = json_array();
    if (!as_json)
        printf("%-22s %-9s %s\n", "op", "gradient", "summary");
    for (int i = 0; tn_op_at(i); i++) {
        const tn_op_def *def = tn_op_definition(tn_op_at(i));
        json_t *facts = gather(tn_op_at(i)), *kernels = json_object_get(facts, "kernels");
        json_array_append_new(all, facts);
        if (as_json)
            continue;
        printf("%-22s %-9s %s", def->name, gradient_of(def), def->summary);
        if (json_array_size(kernels))
            print_words("; named kernels:", kernels);
        puts("");
    }
    if (as_json)
        print_json(json_incref(all));
    json_decref(all);
}

/* In a cell, a bar would end it, and the others would start emphasis or markup. */
static void print_cell(const char *text)
{
    for (; *text; text++)
        printf("%s%c", strchr("|*_<&`[\\", *text) ? "\\" : "", *text == '\n' ? ' ' : *text);
}

static void print_dtypes(uint32_t dtypes)
{
    static const struct {
        uint32_t set;
        const char *name;
    } groups[] = {{TN_ALL_DTYPES, "all"},
                  {TN_NUMBERS, "numbers"},
                  {TN_FLOATS, "floats"},
                  {TN_INTEGERS, "integers"}};
    for (size_t i = 0; i < sizeof groups / sizeof *groups; i++) {
        if ((dtypes & groups[i].set) == groups[i].set) {
            printf(" %s", groups[i].name);
            dtypes &= ~groups[i].set;
        }
    }
    for (tn_dtype dtype = TN_BOOL; dtype < TN_DTYPE_END; dtype++)
        if (tn_dtype_in(dtype, dtypes))
            printf(" %s", tn_dtype_name(dtype));
}

static void print_row(const tn_op_def *def)
{
    printf("| `%s` | ", def->name);
    print_cell(def->summary);
    printf(" | %d", def->input_count - def->optional_inputs);
    if (def->optional_inputs)
        printf(" to %d", def->input_count);
    fputs(" |", stdout);
    for (int i = 0; i < def->attribute_count; i++) {
        json_t *fallback = def->attributes[i].required ? NULL : default_of(&def->attributes[i]);
        printf(" `%s%s", def->attributes[i].name, fallback ? "=" : "");
        if (fallback)
            json_dumpf(fallback, stdout, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
        fputs("`", stdout);
        json_decref(fallback);
    }
    fputs(" |", stdout);
    print_dtypes(def->dtypes ? def->dtypes : TN_ALL_DTYPES);
    printf(" | %s |\n", gradient_of(def));
}

static void print_page(void)
{
    puts("# Ops\n\n"
         "`tenon ops --markdown` writes this page from the ops' records. Call an op as `tn_NAME`, "
         "whose\n"
         "header has its contract, or by name with `tn_call` or `tenon eval`. The plain forms and "
         "the\n"
         "backward ops, which backends claim, have only their names. An attribute with no default "
         "is\n"
         "required. A gradient is the op's own, derived from its lowering, or none.\n\n"
         "| Op | Gives | Inputs | Attributes | Dtypes | Gradient |\n|---|---|---|---|---|---|");
    for (int i = 0; tn_op_at(i); i++)
        if (!tn_op_origin(tn_op_at(i)))
            print_row(tn_op_definition(tn_op_at(i)));
}

static int run(int count, char **words)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'}, {"markdown", no_argument, NULL, 'm'}, COMMON_OPTIONS};
    bool as_json = false, as_page = false;
    for (int option; (option = next_option(&ops_command, count, words, options, false)) != -1;)
        *(option == 'j' ? &as_json : &as_page) = true;
    if (as_page && (as_json || optind < count))
        return complain("--markdown takes no name, and does not go with --json");
    if (as_page) {
        print_page();
        return EXIT_SUCCESS;
    }
    if (optind + 1 < count)
        return complain("ops takes one name, but was also given \"%s\"", words[optind + 1]);
    if (optind == count) {
        list_all(as_json);
        return EXIT_SUCCESS;
    }
    const tn_op *op;
    if (tn_op_find(words[optind], &op))
        return complain("%s", tn_last_error());
    json_t *facts = gather(op);
    if (as_json)
        print_json(json_incref(facts));
    else
        describe(tn_op_definition(op), facts);
    json_decref(facts);
    return EXIT_SUCCESS;
}

const command ops_command = {
    "ops", "the registered ops",
    "usage: tenon ops [NAME] [--json | --markdown] [--plugin FILE]...\n\n"
    "Lists the ops, or describes one: its inputs, attributes, dtypes and gradient, and the\n"
    "backends that have a named kernel for it. A gradient is the op's own, derived from its\n"
    "lowering, missing, or none where the result has no use for one.\n\n"
    "Example: tenon ops cross_entropy\n",
    run};
