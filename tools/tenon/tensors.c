/* What eval, show and diff share: naming tensors in files, and reporting them. */
#include "tensors.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

tn_dtype dtype_named(const char *name)
{
    char all[160] = "";
    for (int dtype = TN_BOOL, used = 0; dtype < TN_DTYPE_END; dtype++) {
        if (strcasecmp(name, tn_dtype_name((tn_dtype)dtype)) == 0)
            return (tn_dtype)dtype;
        used +=
            snprintf(all + used, sizeof all - (size_t)used, " %s", tn_dtype_name((tn_dtype)dtype));
    }
    exit(complain("unknown dtype \"%s\"; there are%s", name, all));
}

static char one_character(const char *option)
{
    if (strcmp(optarg, "tab") == 0 || strcmp(optarg, "\\t") == 0)
        return '\t';
    if (strcmp(optarg, "space") == 0)
        return ' ';
    if (strlen(optarg) != 1)
        exit(complain("%s takes one character, not \"%s\"", option, optarg));
    return optarg[0];
}

void take_table_option(int option, tn_load_options *options)
{
    if (option == OPTION_TABLE_DTYPE)
        options->table_dtype = dtype_named(optarg);
    if (option == OPTION_DELIMITER)
        options->delimiter = one_character("--delimiter");
    if (option == OPTION_DECIMAL)
        options->decimal_mark = one_character("--decimal-mark");
    if (option == OPTION_SKIP)
        options->skip_lines = (int)whole_number("--skip-lines", INT_MAX);
}

bool parse_real(const char *word, double *value)
{
    char *end;
    *value = strtod(word, &end);
    return end != word && !*end;
}

void prefer_host(void)
{
    if (!tn_setting("TENON_BACKEND"))
        tn_set_setting("TENON_BACKEND", "cpu,ref");
}

/* Paths and names may both hold colons, so the path is whatever part names a file. */
static size_t path_length(char *word)
{
    if (access(word, F_OK) == 0)
        return strlen(word);
    for (char *colon = word; (colon = strchr(colon, ':')); colon++) {
        *colon = '\0';
        bool exists = access(word, F_OK) == 0;
        *colon = ':';
        if (exists)
            return (size_t)(colon - word);
    }
    return strlen(word);
}

tn_status open_source(const char *word, const tn_load_options *options, source *opened)
{
    *opened = (source){0};
    char *path = strdup(word);
    if (!path)
        return tn_fail(TN_ERROR_MEMORY, "out of memory");
    size_t length = path_length(path);
    path[length] = '\0';
    tn_status status = tn_archive_open(path, options, &opened->archive);
    free(path);
    opened->picked = word[length] ? word + length + 1 : NULL;
    opened->count = opened->picked ? 1 : tn_archive_count(opened->archive);
    return status || !opened->picked
               ? status
               : tn_archive_describe(opened->archive, opened->picked, NULL, NULL);
}

const char *name_in(const source *from, int position)
{
    return from->picked ? from->picked : tn_archive_name_at(from->archive, position);
}

bool is_table(const source *from)
{
    const char *format = tn_archive_format(from->archive);
    return strcmp(format, "table") == 0 || strcmp(format, "matrix_market") == 0;
}

tn_status read_block(tn_tensor *x, int64_t first, block *into)
{
    static union {
        double real;
        int64_t with_sign;
        uint64_t without;
    } raw[BLOCK_SIZE];
    tn_dtype dtype = tn_dtype_of(x);
    tn_dtype wide = tn_dtype_in(dtype, TN_FLOATS) ? TN_FLOAT64
                    : dtype == TN_UINT64          ? dtype
                                                  : TN_INT64;
    tn_scope *scope = tn_scope_open();
    x = tn_slice(tn_reshape(x, TN_SHAPE(-1)), TN_CUTS(TN_RANGE(first, first + BLOCK_SIZE)));
    into->count = (int)tn_element_count(x);
    tn_status status = tn_read(x, raw, into->count, wide);
    tn_scope_close(scope);
    for (int i = 0; !status && i < into->count; i++)
        into->values[i] = wide == TN_FLOAT64 ? (long double)raw[i].real
                          : wide == TN_INT64 ? (long double)raw[i].with_sign
                                             : (long double)raw[i].without;
    return status;
}

json_t *json_number(long double value, tn_dtype dtype)
{
    if (dtype == TN_BOOL)
        return json_boolean(value != 0);
    if (!tn_dtype_in(dtype, TN_FLOATS))
        return value > INT64_MAX ? json_sprintf("%.0Lf", value) : json_integer((json_int_t)value);
    double real = (double)value;
    return isfinite(real) ? json_real(real)
                          : json_string(isnan(real) ? "nan"
                                        : real > 0  ? "inf"
                                                    : "-inf");
}

json_t *json_shape(tn_shape shape)
{
    json_t *list = json_array();
    for (int axis = 0; axis < shape.rank; axis++)
        json_array_append_new(list, json_integer(shape.sizes[axis]));
    return list;
}

json_t *json_outline(const char *name, tn_dtype dtype, tn_shape shape)
{
    return json_pack("{so ss so}", "name", json_text(name), "dtype", tn_dtype_name(dtype), "shape",
                     json_shape(shape));
}

typedef struct cursor {
    tn_tensor *x;
    int64_t position;
    tn_status status;
    block held;
} cursor;

static json_t *nested_values(cursor *c, int axis)
{
    if (axis == tn_rank(c->x)) {
        if (c->position % BLOCK_SIZE == 0)
            c->status = read_block(c->x, c->position, &c->held);
        return json_number(c->held.values[c->position++ % BLOCK_SIZE], tn_dtype_of(c->x));
    }
    json_t *list = json_array();
    for (int64_t i = 0; !c->status && i < tn_size(c->x, axis); i++)
        json_array_append_new(list, nested_values(c, axis + 1));
    return list;
}

void add_json_entries(json_t *facts, int64_t entries)
{
    if (entries >= 0)
        json_object_update_new(
            facts, json_pack("{sb sI}", "sparse", true, "entries", (json_int_t)entries));
}

static tn_status add_lists(json_t *facts, const char *key, tn_tensor *x)
{
    cursor c = {.x = tn_contiguous(x)};
    c.status = tn_status_of(c.x);
    /* An empty tensor can claim any number of empty rows. */
    json_object_set_new(facts, key, tn_element_count(c.x) ? nested_values(&c, 0) : json_array());
    return c.status;
}

tn_status add_json_values(json_t *facts, tn_tensor *x)
{
    if (!tn_is_sparse(x))
        return add_lists(facts, "values", x);
    tn_status status = add_lists(facts, "coordinates", tn_sparse_coordinates(x));
    return status ? status : add_lists(facts, "values", tn_sparse_values(x));
}

void print_exact_json(json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2));
    puts("");
    json_decref(value);
}

void print_text(FILE *stream, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        bool upper_control = at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0;
        at += upper_control;
        if (upper_control || *at < ' ' || *at == 0x7f)
            fprintf(stream, "\\x%02x", *at);
        else
            putc(*at, stream);
    }
}

int complain_of_last_error(void)
{
    fflush(stdout);
    fputs("tenon: ", stderr);
    print_text(stderr, tn_last_error());
    fputs("\n", stderr);
    return EXIT_BAD_USE;
}
