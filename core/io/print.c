/* Printing a tensor for people, as NumPy prints an array. */
#include "io/file.h"
#include "io/host.h"
#include "io/number.h"

#include <tenon/autograd.h>
#include <tenon/io.h>

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PRECISION = 17 };

typedef struct printer {
    FILE *stream;
    tn_print_options options;
    tn_tensor *x;
    bool shortened;
    tn_buffer shown; /* the elements that are printed, in order */
    size_t next;     /* in `shown` */
    /* Every word has `whole` characters before its point and `fraction` after it. */
    bool scientific;
    int whole, fraction, exponent_digits, width;
    int column, pending_blanks;
} printer;

static bool is_cut(const printer *p, int axis)
{
    return p->shortened && tn_size(p->x, axis) > 2 * (int64_t)p->options.edge_items;
}

/* The index that is shown after `index`. */
static int64_t after(const printer *p, int axis, int64_t index)
{
    int edge = p->options.edge_items;
    return is_cut(p, axis) && index + 1 == edge ? tn_size(p->x, axis) - edge : index + 1;
}

/* ---- Fetching only what is shown ---- */

static tn_status fetch_view(printer *p, const tn_layout *layout)
{
    size_t bytes = tn_byte_count(&layout->shape, p->x->dtype);
    tn_status status = tn_buffer_reserve(&p->shown, bytes);
    if (status)
        return status;
    tn_scope *scope = tn_scope_open();
    status = tn_read(tn_view(p->x, layout), p->shown.data + p->shown.size,
                     tn_shape_count(&layout->shape), p->x->dtype);
    tn_scope_close(scope);
    p->shown.size += bytes;
    return status;
}

/* The axes before `axis` have been narrowed to one index. */
static tn_status fetch(printer *p, tn_layout layout, int axis)
{
    int last_cut = layout.shape.rank - 1;
    while (last_cut >= axis && !is_cut(p, last_cut))
        last_cut--;
    if (last_cut < axis)
        return fetch_view(p, &layout);
    int64_t size = layout.shape.sizes[axis], offset = layout.offset;
    int64_t run = layout.shape.sizes[axis] = axis == last_cut ? p->options.edge_items : 1;
    tn_status status = TN_OK;
    for (int64_t i = 0; !status && i < size; i = after(p, axis, i + run - 1)) {
        layout.offset = offset + i * layout.strides[axis];
        status = fetch(p, layout, axis + 1);
    }
    return status;
}

/* ---- Words ---- */

static void widen(int *width, int least)
{
    *width = *width > least ? *width : least;
}

/* A finite value with the digits that it needs, up to the precision, and no exponent. */
static tn_number_text trimmed(const printer *p, double value, int *exponent)
{
    tn_number_text word;
    int digits = tn_shortest_digits(value, p->x->dtype, exponent) - 1;
    digits -= p->scientific ? 0 : *exponent;
    digits = digits < 0 ? 0 : digits < p->options.precision ? digits : p->options.precision;
    snprintf(word.text, sizeof word.text, p->scientific ? "%#.*e" : "%#.*f", digits, value);
    size_t end = strcspn(word.text, "e");
    while (word.text[end - 1] == '0')
        end--;
    word.text[end] = '\0';
    return word;
}

static bool needs_exponents(const printer *p)
{
    tn_dtype dtype = p->x->dtype;
    double least = INFINITY, most = 0;
    for (size_t at = 0; at < p->shown.size; at += tn_dtype_size(dtype)) {
        double size = fabs(tn_float_value(p->shown.data + at, dtype));
        if (isfinite(size) && size > 0) {
            least = fmin(least, size);
            most = fmax(most, size);
        }
    }
    double limit = dtype == TN_FLOAT64 ? 1e8 : dtype == TN_FLOAT32 ? 1e6 : 1e3;
    double small = dtype == TN_FLOAT32 ? 1e-4F : 1e-4;
    return most >= limit || least < small || most / least > 1000;
}

static void measure(printer *p)
{
    tn_dtype dtype = p->x->dtype;
    p->scientific = tn_is_float(dtype) && needs_exponents(p);
    p->width = dtype == TN_BOOL ? (int)strlen("False") : 0;
    for (size_t at = 0; at < p->shown.size; at += tn_dtype_size(dtype)) {
        double value = tn_is_float(dtype) ? tn_float_value(p->shown.data + at, dtype) : 0;
        if (!tn_is_float(dtype)) {
            widen(&p->width, (int)strlen(tn_exact_text(p->shown.data + at, dtype).text));
        } else if (!isfinite(value)) {
            widen(&p->width, 3 + (value < 0));
        } else {
            int exponent;
            tn_number_text word = trimmed(p, value, &exponent);
            int point = (int)strcspn(word.text, ".");
            widen(&p->whole, point);
            widen(&p->fraction, (int)strlen(word.text) - point - 1);
            widen(&p->exponent_digits, abs(exponent) >= 100 ? 3 : 2);
        }
    }
    if (p->whole)
        widen(&p->width, p->whole + 1 + p->fraction + (p->scientific ? 2 + p->exponent_digits : 0));
}

/* The next element, and the blanks that belong after it. */
static tn_number_text next_word(printer *p, int *padding)
{
    tn_dtype dtype = p->x->dtype;
    const char *element = p->shown.data + p->next;
    p->next += tn_dtype_size(dtype);
    *padding = 0;
    if (dtype == TN_BOOL)
        return *element ? (tn_number_text){"True"} : (tn_number_text){"False"};
    double value = tn_is_float(dtype) ? tn_float_value(element, dtype) : 0;
    if (isnan(value))
        return (tn_number_text){"nan"};
    if (!tn_is_float(dtype) || isinf(value) || tn_rank(p->x) == 0)
        return tn_exact_text(element, dtype);
    int exponent;
    tn_number_text word = trimmed(p, value, &exponent);
    if (!p->scientific) {
        *padding = p->fraction - (int)(strlen(word.text) - strcspn(word.text, ".") - 1);
        return word;
    }
    snprintf(word.text, sizeof word.text, "%#.*e", p->fraction, value);
    size_t power = strcspn(word.text, "e") + 1;
    snprintf(word.text + power, sizeof word.text - power, "%+0*ld", p->exponent_digits + 1,
             strtol(word.text + power, NULL, 10));
    return word;
}

/* ---- Lines ---- */

static void break_line(printer *p, int lines, int indent)
{
    while (lines-- > 0)
        putc('\n', p->stream);
    p->column = p->pending_blanks = indent;
}

/* Blanks are held back, so that no line ends in them. */
static void put(printer *p, const char *text, int width, int padding)
{
    fprintf(p->stream, "%*s", p->pending_blanks + width - padding, text);
    p->pending_blanks = padding;
    p->column += width;
}

static void separate(printer *p, int axis, int width)
{
    int rank = tn_rank(p->x);
    p->column++;
    p->pending_blanks++;
    if (axis < rank - 1)
        break_line(p, rank - 1 - axis, axis + 1);
    else if (p->column + width > p->options.line_width - rank)
        break_line(p, 1, rank);
}

static void print_axis(printer *p, int axis)
{
    if (axis == tn_rank(p->x)) {
        int padding;
        tn_number_text word = next_word(p, &padding);
        put(p, word.text, axis ? p->width : 0, padding);
        return;
    }
    put(p, "[", 1, 0);
    for (int64_t i = 0, previous = -1; i < tn_size(p->x, axis);
         previous = i, i = after(p, axis, i)) {
        if (i > previous + 1) {
            separate(p, axis, 3);
            put(p, "...", 3, 0);
        }
        if (i > 0)
            separate(p, axis, p->width);
        print_axis(p, axis + 1);
    }
    put(p, "]", 1, 0);
}

/* ---- Sparse tensors: a line for each entry ---- */

static tn_text coordinates_at(const printer *keys, const tn_shape *shape, size_t position)
{
    int64_t key;
    memcpy(&key, keys->shown.data + position * sizeof key, sizeof key);
    return tn_shape_text(tn_unravel(shape, key));
}

static void print_entries(const printer *keys, printer *values, const tn_shape *shape)
{
    size_t count = keys->shown.size / sizeof(int64_t);
    int width = 0;
    for (size_t i = 0; i < count; i++)
        widen(&width, (int)strlen(coordinates_at(keys, shape, i).text));
    locale_t outer = uselocale(tn_c_locale());
    measure(values);
    for (size_t i = 0; i < count; i++) {
        int padding;
        tn_number_text word = next_word(values, &padding);
        bool gap = is_cut(keys, 0) && i == (size_t)keys->options.edge_items;
        fprintf(keys->stream, "%s%-*s  %*s\n", gap ? "...\n" : "", width,
                coordinates_at(keys, shape, i).text, values->width - padding, word.text);
    }
    uselocale(outer);
}

static tn_status print_sparse(FILE *stream, tn_tensor *x, const tn_print_options *options)
{
    int64_t count = x->sparse.keys->count;
    printer keys = {stream, *options, x->sparse.keys,
                    .shortened = !options->all && count > options->threshold};
    printer values = keys;
    values.x = x->sparse.values;
    tn_status status = count ? fetch(&keys, keys.x->layout, 0) : TN_OK;
    if (!status && count)
        status = fetch(&values, values.x->layout, 0);
    if (!status && !options->values_only)
        fprintf(stream, "sparse %s %s on %s, %" PRId64 " entr%s%s\n", tn_dtype_name(x->dtype),
                tn_shape_text(x->layout.shape).text, x->device->name, count,
                count == 1 ? "y" : "ies", tn_requires_grad(x) ? ", needs a gradient" : "");
    if (!status && keys.shown.data && values.shown.data)
        print_entries(&keys, &values, &x->layout.shape);
    free(keys.shown.data);
    free(values.shown.data);
    return !status && ferror(stream) ? tn_fail_errno("write") : status;
}

/* ---- Any tensor ---- */

static tn_status print_values(FILE *stream, tn_tensor *x, const tn_print_options *options)
{
    if (tn_has_sparse_form(x))
        return print_sparse(stream, x, options);
    printer p = {.stream = stream, .options = *options, .x = tn_values_of(x)};
    if (tn_failed(p.x))
        return tn_status_of(p.x);
    p.shortened = !options->all && x->count > options->threshold;
    tn_status status = x->count ? fetch(&p, p.x->layout, 0) : TN_OK;
    if (!status && !options->values_only)
        fprintf(stream, "%s %s on %s%s%s\n", tn_dtype_name(x->dtype),
                tn_shape_text(x->layout.shape).text, p.x->device->name,
                tn_is_mapped(x) ? ", mapped" : "", tn_requires_grad(x) ? ", needs a gradient" : "");
    if (!status && p.shown.data) {
        locale_t outer = uselocale(tn_c_locale());
        measure(&p);
        print_axis(&p, 0);
        uselocale(outer);
    }
    if (!status && (fputs(x->count ? "\n" : "[]\n", stream) < 0 || ferror(stream)))
        status = tn_fail_errno("write");
    free(p.shown.data);
    return status;
}

tn_status tn_print(FILE *stream, tn_tensor *x, const tn_print_options *options)
{
    if (TN_CHECK_RESERVED(tn_print_options, options))
        return tn_fail_in(TN_ERROR_ARGUMENT, "print");
    tn_print_options o = options ? *options : (tn_print_options){0};
    if (!stream || o.precision < 0 || o.precision > MOST_PRECISION || o.threshold < 0 ||
        o.edge_items < 0 || o.line_width < 0)
        return tn_fail(TN_ERROR_ARGUMENT,
                       "print: it needs a stream, no negative option, and a precision up to %d",
                       MOST_PRECISION);
    o.precision = o.precision ? o.precision : 8;
    o.threshold = o.threshold ? o.threshold : 1000;
    o.edge_items = o.edge_items ? o.edge_items : 3;
    o.line_width = o.line_width ? o.line_width : 75;
    tn_scope *scope = tn_scope_open();
    tn_status status = print_values(stream, x, &o);
    o.values_only = true;
    if (!status && o.gradient)
        fputs(tn_has_grad(x) ? "gradient:\n" : "gradient: none\n", stream);
    if (!status && o.gradient && tn_has_grad(x))
        status = print_values(stream, tn_grad_of(x), &o);
    tn_scope_close(scope);
    return status ? tn_fail_in(status, "print") : TN_OK;
}
