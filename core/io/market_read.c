/* Reading a Matrix Market file: a banner, a line of sizes, and an entry a line. */
#include "io/market.h"
#include "io/number.h"
#include "sparse/sparse.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { LINE_LIMIT = 4096, MOST_FIELDS = 6, QUOTED = 40 };
enum { COORDINATE, ARRAY };
enum { REAL, INTEGER, UNSIGNED, PATTERN };
enum { GENERAL, SYMMETRIC, SKEW };

typedef struct reader {
    gzFile file;
    int64_t line;
    bool at_end, after_return;
    bool commas; /* they set fields apart, as they did on the line of sizes */
    char text[LINE_LIMIT + 1];
    char *fields[MOST_FIELDS];
    int field_count; /* of the line, which may have more than are kept */

    int layout, kind, symmetry;
    int64_t rows, columns, promised, sizes_line;
    tn_dtype dtype;
    tn_buffer keys, values; /* a general array has no keys */
} reader;

/* ---- Lines ---- */

static tn_status check_stream(reader *r)
{
    int code;
    gzerror(r->file, &code);
    r->at_end = true;
    if (code == Z_MEM_ERROR)
        return tn_fail_memory_for("its text");
    if (code == Z_ERRNO)
        return tn_fail_errno("read");
    return code == Z_OK ? TN_OK
                        : tn_fail(TN_ERROR_FILE, "its gzip data is %s",
                                  code == Z_BUF_ERROR ? "cut off" : "damaged");
}

/* Up to LF, CR or both. With `comments`, what follows a % is left out, however long it is. */
static tn_status read_line(reader *r, bool comments)
{
    size_t length = 0;
    bool skipping = false;
    int c = gzgetc(r->file);
    c = c == '\n' && r->after_return ? gzgetc(r->file) : c;
    for (r->line++; c >= 0 && c != '\n' && c != '\r'; c = gzgetc(r->file)) {
        if (c == 0)
            return tn_fail(TN_ERROR_FILE,
                           "a zero byte: the file is not text, or is UTF-16; save it as UTF-8");
        skipping |= comments && c == '%';
        if (!skipping && length == LINE_LIMIT)
            return tn_fail(TN_ERROR_FILE, "it is longer than the limit of %d bytes", LINE_LIMIT);
        if (!skipping)
            r->text[length++] = (char)c;
    }
    r->text[length] = '\0';
    r->after_return = c == '\r';
    return c < 0 ? check_stream(r) : TN_OK;
}

/* How many bytes of a separator, a byte order mark or a no-break space start here. */
static int gap_at(const reader *r, const char *at)
{
    if (*at == ' ' || *at == '\t' || *at == ';' || (*at == ',' && r->commas))
        return 1;
    if ((unsigned char)*at < 0x80)
        return 0;
    return strncmp(at, "\xef\xbb\xbf", 3) == 0 ? 3 : strncmp(at, "\xc2\xa0", 2) == 0 ? 2 : 0;
}

static void split(reader *r)
{
    r->field_count = 0;
    bool inside = false;
    for (char *at = r->text; *at;) {
        int gap = gap_at(r, at);
        if (!gap && !inside && r->field_count++ < MOST_FIELDS)
            r->fields[r->field_count - 1] = at;
        inside = !gap;
        if (gap)
            *at = '\0';
        at += gap ? gap : 1;
    }
}

typedef enum line_kind { BANNER, SIZES, ENTRY } line_kind;

/* The next line that has any; none at the end of the file. */
static tn_status read_fields(reader *r, line_kind kind)
{
    tn_status status = TN_OK;
    for (r->field_count = 0; !status && !r->field_count && !r->at_end;) {
        status = read_line(r, kind != BANNER);
        if (!status && kind != ENTRY)
            r->commas = strchr(r->text, ',') != NULL;
        if (!status)
            split(r);
    }
    return status;
}

/* ---- The head ---- */

typedef struct word {
    const char *text;
    int value;
} word;

/* The last of `words` has no text. */
static tn_status choose(const char *field, const word *words, const char *expected, int *value)
{
    for (; words->text; words++) {
        if (tn_is_word(field, strlen(field), words->text)) {
            *value = words->value;
            return TN_OK;
        }
    }
    if (tn_is_word(field, strlen(field), "complex"))
        return tn_fail(TN_ERROR_DTYPE, "the matrix is complex, and Tenon has no complex dtype");
    return tn_fail(TN_ERROR_FILE, "the banner has \"%.*s\" in the place of %s", QUOTED, field,
                   expected);
}

static tn_status read_banner(reader *r)
{
    static const word objects[] = {{"matrix", 0}, {NULL, 0}};
    static const word layouts[] = {{"coordinate", COORDINATE}, {"array", ARRAY}, {NULL, 0}};
    static const word kinds[] = {{"real", REAL},       {"double", REAL},
                                 {"integer", INTEGER}, {"unsigned-integer", UNSIGNED},
                                 {"pattern", PATTERN}, {NULL, 0}};
    static const word symmetries[] = {{"general", GENERAL},
                                      {"symmetric", SYMMETRIC},
                                      {"hermitian", SYMMETRIC},
                                      {"skew-symmetric", SKEW},
                                      {NULL, 0}};
    tn_status status = read_fields(r, BANNER);
    if (status)
        return status;
    const char *first = r->field_count ? r->fields[0] + strspn(r->fields[0], "%") : "";
    if (r->field_count != 5 || !tn_is_word(first, strlen(first), "matrixmarket"))
        return tn_fail(TN_ERROR_FILE, "it needs a banner of five words, such as \"%%%%MatrixMarket "
                                      "matrix coordinate real general\"");
    status = choose(r->fields[1], objects, "matrix", &(int){0});
    if (!status)
        status = choose(r->fields[2], layouts, "coordinate or array", &r->layout);
    if (!status)
        status = choose(r->fields[3], kinds, "real, integer or pattern", &r->kind);
    if (!status)
        status =
            choose(r->fields[4], symmetries, "general, symmetric or skew-symmetric", &r->symmetry);
    if (!status && r->layout == ARRAY && r->kind == PATTERN)
        return tn_fail(TN_ERROR_FILE, "an array has values, so it cannot be a pattern");
    return status;
}

static tn_status parse_number(char *field, tn_literal *literal)
{
    size_t length = strlen(field);
    if (length > TN_NUMBER_LIMIT)
        return tn_fail(TN_ERROR_FILE, TN_LONG_NUMBER);
    bool parsed = tn_parse_number(field, length, literal);
    char *exponent = parsed ? NULL : strpbrk(field, "dD"); /* Fortran's */
    if (exponent) {
        char letter = *exponent;
        *exponent = 'e';
        parsed = tn_parse_number(field, length, literal);
        *exponent = letter;
    }
    if (!parsed)
        return tn_fail(TN_ERROR_FILE, "\"%.*s\" is not a number", QUOTED, field);
    if (literal->mark == ',' && literal->grouped)
        return tn_fail(TN_ERROR_FILE,
                       "the comma in \"%.*s\" could be a decimal mark, or set off thousands",
                       QUOTED, field);
    return TN_OK;
}

static tn_status parse_whole(char *field, const char *what, int64_t *value)
{
    tn_literal literal;
    tn_status status = parse_number(field, &literal);
    if (!status && !tn_store_number(&literal, TN_INT64, value))
        return tn_fail(TN_ERROR_FILE, "the %s, \"%.*s\", is not a whole number below 2^63", what,
                       QUOTED, field);
    return status;
}

static tn_status check_field_count(const reader *r, int expected, const char *what)
{
    if (r->field_count == expected)
        return TN_OK;
    return tn_fail(TN_ERROR_FILE, "it has %d field%s, and should have %d: %s", r->field_count,
                   r->field_count == 1 ? "" : "s", expected, what);
}

static tn_status read_sizes(reader *r)
{
    static const char *const names[] = {"number of rows", "number of columns", "count of entries"};
    int64_t *sizes[] = {&r->rows, &r->columns, &r->promised};
    int count = r->layout == ARRAY ? 2 : 3;
    tn_status status = read_fields(r, SIZES);
    if (!status && !r->field_count)
        return tn_fail(TN_ERROR_FILE, "the file ends before the line of sizes");
    if (!status)
        status = check_field_count(r, count,
                                   r->layout == ARRAY ? "rows and columns"
                                                      : "rows, columns and the count of entries");
    for (int i = 0; !status && i < count; i++)
        if (!(status = parse_whole(r->fields[i], names[i], sizes[i])) && *sizes[i] < 0)
            return tn_fail(TN_ERROR_FILE, "the %s is negative", names[i]);
    tn_shape shape = TN_SHAPE(r->rows, r->columns);
    if (!status)
        status = r->layout == ARRAY ? tn_check_shape(&shape) : tn_check_sparse_shape(&shape);
    if (!status && r->symmetry != GENERAL && r->rows != r->columns)
        return tn_fail(TN_ERROR_FILE, "a symmetric matrix is square, and this one is %s",
                       tn_shape_text(shape).text);
    if (!status && r->layout == ARRAY)
        r->promised = r->symmetry == GENERAL
                          ? r->rows * r->columns
                          : r->rows * (r->rows + (r->symmetry == SKEW ? -1 : 1)) / 2;
    r->sizes_line = r->line;
    return status;
}

/* ---- Entries ---- */

static tn_status append(tn_buffer *buffer, const void *data, size_t size)
{
    tn_status status = tn_buffer_reserve(buffer, size);
    if (!status) {
        memcpy(buffer->data + buffer->size, data, size);
        buffer->size += size;
    }
    return status;
}

static bool has_keys(const reader *r)
{
    return r->layout == COORDINATE || r->symmetry != GENERAL;
}

static tn_status store(reader *r, int64_t row, int64_t column, const tn_literal *value,
                       const char *field)
{
    tn_number element;
    if (!tn_store_number(value, r->dtype, &element))
        return tn_fail(TN_ERROR_FILE, "\"%.*s\"%s is no value of %s", QUOTED, field,
                       r->symmetry == SKEW ? ", or its negative," : "", tn_dtype_name(r->dtype));
    tn_status status = append(&r->values, &element, tn_dtype_size(r->dtype));
    return status || !has_keys(r)
               ? status
               : append(&r->keys, &(int64_t){row * r->columns + column}, sizeof(int64_t));
}

/* With its mirror image, if the matrix has a symmetry. */
static tn_status add_entry(reader *r, int64_t row, int64_t column)
{
    char one[] = "1", *field = r->kind == PATTERN ? one : r->fields[r->field_count - 1];
    tn_literal value;
    tn_status status = parse_number(field, &value);
    if (status)
        return status;
    if (r->symmetry == SKEW && row == column && value.value != 0)
        return tn_fail(TN_ERROR_FILE, "a skew-symmetric matrix has only zeros on its diagonal");
    status = store(r, row, column, &value, field);
    if (status || r->symmetry == GENERAL || row == column)
        return status;
    if (r->symmetry == SKEW && value.value != 0) {
        value.negative = !value.negative;
        value.value = -value.value;
    }
    return store(r, column, row, &value, field); /* NOLINT(readability-suspicious-call-argument) */
}

static tn_status add_coordinate_entry(reader *r)
{
    static const char *const names[] = {"row", "column"};
    const int64_t sizes[] = {r->rows, r->columns};
    int64_t at[2] = {0};
    tn_status status = r->kind == PATTERN ? check_field_count(r, 2, "a pattern's row and column")
                                          : check_field_count(r, 3, "a row, a column and a value");
    for (int i = 0; !status && i < 2; i++)
        if (!(status = parse_whole(r->fields[i], names[i], &at[i])) &&
            (at[i] < 1 || at[i] > sizes[i]))
            return tn_fail(TN_ERROR_INDEX,
                           "%s %" PRId64 " is out of range: %ss count from 1 to %" PRId64, names[i],
                           at[i], names[i], sizes[i]);
    return status ? status : add_entry(r, at[0] - 1, at[1] - 1);
}

/* An array runs down each column: from the top, or from the diagonal, or from below that. */
static int64_t first_row_of(const reader *r, int64_t column)
{
    return r->symmetry == GENERAL ? 0 : column + (r->symmetry == SKEW);
}

static tn_status read_entries(reader *r)
{
    int64_t count = 0, row = first_row_of(r, 0), column = 0;
    tn_status status;
    for (; !(status = read_fields(r, ENTRY)) && r->field_count; count++) {
        if (count == r->promised)
            return tn_fail(TN_ERROR_FILE,
                           "there are more entries than the %" PRId64 " that line %" PRId64
                           " promises",
                           r->promised, r->sizes_line);
        if (r->layout == COORDINATE)
            status = add_coordinate_entry(r);
        else if (!(status =
                       check_field_count(r, 1, "an array has a value a line, down each column")))
            status = add_entry(r, row, column);
        if (status)
            return status;
        row = row + 1 < r->rows ? row + 1 : first_row_of(r, ++column);
    }
    if (status || count == r->promised)
        return status;
    r->line = r->sizes_line;
    return tn_fail(TN_ERROR_FILE, "it promises %" PRId64 " entries, but the file has %" PRId64,
                   r->promised, count);
}

/* Takes over the buffer's memory. */
static tn_tensor *vector_from(tn_buffer *buffer, tn_dtype dtype)
{
    tn_tensor *x =
        tn_from_data(buffer->data, TN_SHAPE((int64_t)(buffer->size / tn_dtype_size(dtype))), dtype);
    free(buffer->data);
    *buffer = (tn_buffer){0};
    return x;
}

static tn_tensor *assemble(reader *r)
{
    tn_tensor *values = vector_from(&r->values, r->dtype);
    if (!has_keys(r))
        return tn_contiguous(
            tn_matrix_transpose(tn_reshape(values, TN_SHAPE(r->columns, r->rows))));
    tn_tensor *x =
        tn_sort_entries(vector_from(&r->keys, TN_INT64), values, &TN_SHAPE(r->rows, r->columns));
    return r->layout == ARRAY ? tn_to_dense(x) : x;
}

tn_tensor *tn_read_market(const tn_input *input, tn_dtype dtype)
{
    static const tn_dtype dtypes[] = {
        [REAL] = TN_FLOAT64, [INTEGER] = TN_INT64, [UNSIGNED] = TN_UINT64, [PATTERN] = TN_FLOAT64};
    if (dtype && tn_check_dtype(dtype))
        return tn_error(TN_ERROR_DTYPE);
    reader r = {0};
    tn_status status = tn_open_gzip(input->stream, "r", &r.file);
    if (status)
        return tn_error(status);
    status = read_banner(&r);
    r.dtype = dtype ? dtype : dtypes[r.kind];
    if (!status)
        status = read_sizes(&r);
    if (!status)
        status = read_entries(&r);
    gzclose(r.file);
    tn_tensor *x = status
                       ? tn_error(tn_fail(status, "line %" PRId64 ": %s", r.line, tn_last_error()))
                       : assemble(&r);
    free(r.keys.data);
    free(r.values.data);
    return x;
}
