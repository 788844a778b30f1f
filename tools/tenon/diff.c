/* tenon diff. The second file is the reference. */
#include "tensors.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct request {
    tn_load_options load;
    double atol, rtol, ulps;
    bool as_json;
    const char *paths[2];
    source sides[2];
    json_t *tensors;
    int different;
} request;

/* Over the elements that are not equal, within the tolerance or not. */
typedef struct errors {
    int64_t count; /* of those outside the tolerance */
    long double absolute, relative, ulps;
    int64_t worst; /* the position of the largest absolute error among those counted */
    long double worst_error, worst_values[2];
} errors;

/* Significant bits, and the exponent of the least normal value. Integers have no entry. */
static const struct {
    int precision, min_exponent;
} floats[TN_DTYPE_END] = {[TN_FLOAT16] = {11, -14},
                          [TN_BFLOAT16] = {8, -126},
                          [TN_FLOAT32] = {24, -126},
                          [TN_FLOAT64] = {53, -1022}};

/* How many values of the dtype lie between 0 and this finite one. */
static long double rank_of(long double value, tn_dtype dtype)
{
    int least = floats[dtype].min_exponent, fraction = floats[dtype].precision - 1;
    if (fraction < 0 || value == 0)
        return value;
    int exponent = ilogbl(value) > least ? ilogbl(value) : least;
    return copysignl(ldexpl(exponent - least, fraction) + ldexpl(fabsl(value), fraction - exponent),
                     value);
}

static tn_dtype coarser_float(tn_dtype a, tn_dtype b)
{
    return !floats[a].precision ||
                   (floats[b].precision && floats[b].precision < floats[a].precision)
               ? b
               : a;
}

static void compare_elements(const request *r, long double a, long double b, tn_dtype dtype,
                             int64_t position, errors *e)
{
    bool finite = isfinite(a) && isfinite(b);
    long double absolute = finite ? fabsl(a - b) : INFINITY;
    long double relative = finite && b != 0 ? absolute / fabsl(b) : INFINITY;
    long double ulps = finite ? fabsl(rank_of(a, dtype) - rank_of(b, dtype)) : INFINITY;
    e->absolute = fmaxl(e->absolute, absolute);
    e->relative = fmaxl(e->relative, relative);
    e->ulps = fmaxl(e->ulps, ulps);
    if (finite && (absolute <= r->atol + r->rtol * fabsl(b) || (r->ulps > 0 && ulps <= r->ulps)))
        return;
    if (e->count++ == 0 || absolute > e->worst_error) {
        e->worst = position;
        e->worst_error = absolute;
        e->worst_values[0] = a;
        e->worst_values[1] = b;
    }
}

static tn_status compare_values(const request *r, tn_tensor *a, tn_tensor *b, errors *e)
{
    static block held[2];
    tn_dtype dtype = coarser_float(tn_dtype_of(a), tn_dtype_of(b));
    a = tn_contiguous(a);
    b = tn_contiguous(b);
    tn_status status = tn_status_of(tn_status_of(a) ? a : b);
    for (int64_t first = 0; !status && first < tn_element_count(a); first += BLOCK_SIZE) {
        status = read_block(a, first, &held[0]);
        if (!status)
            status = read_block(b, first, &held[1]);
        for (int i = 0; !status && i < held[0].count; i++) {
            long double x = held[0].values[i], y = held[1].values[i];
            if (x != y && !(isnan(x) && isnan(y)))
                compare_elements(r, x, y, dtype, first + i, e);
        }
    }
    return status;
}

/* `x` with zeros stored wherever only `other` has an entry. */
static tn_tensor *widened(tn_tensor *x, tn_tensor *other)
{
    return tn_add(x, tn_sparse_with_values(
                         other, tn_zeros(TN_SHAPE(tn_sparse_count(other)), tn_dtype_of(x))));
}

/* Visits only the places at which either side has an entry. */
static tn_status compare_entries(const request *r, tn_tensor *a, tn_tensor *b, errors *e)
{
    a = tn_reshape(tn_to_sparse(a), TN_SHAPE(-1));
    b = tn_reshape(tn_to_sparse(b), TN_SHAPE(-1));
    tn_tensor *first = widened(a, b), *second = widened(b, a);
    tn_status status = compare_values(r, tn_sparse_values(first), tn_sparse_values(second), e);
    if (status || !e->count)
        return status;
    return tn_get_as(tn_sparse_coordinates(first), TN_INDEX(0, e->worst), &e->worst, TN_INT64);
}

static tn_shape index_at(tn_shape shape, int64_t position)
{
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        int64_t size = shape.sizes[axis];
        shape.sizes[axis] = position % size;
        position /= size;
    }
    return shape;
}

/* Enough digits to tell any two values of the dtype apart. */
static int digits_of(tn_tensor *x)
{
    int precision = floats[tn_dtype_of(x)].precision;
    return precision ? 2 + precision * 3 / 10 : 20;
}

static void report_errors(const request *r, tn_tensor *const x[2], const errors *e, json_t *facts)
{
    json_object_update_new(facts, json_pack("{sI sI so so so}", "elements",
                                            (json_int_t)tn_element_count(x[0]), "differing",
                                            (json_int_t)e->count, "absolute_error",
                                            json_number(e->absolute, TN_FLOAT64), "relative_error",
                                            json_number(e->relative, TN_FLOAT64), "ulp_error",
                                            json_number(e->ulps, TN_FLOAT64)));
    if (!r->as_json) {
        printf("%" PRId64 " of %" PRId64 " differ", e->count, tn_element_count(x[0]));
        if (e->absolute > 0)
            printf("; largest error: absolute %.3Lg, relative %.3Lg, ULP %.6Lg", e->absolute,
                   e->relative, e->ulps);
    }
    if (!e->count)
        return;
    tn_shape index = index_at(tn_shape_of(x[0]), e->worst);
    json_object_set_new(facts, "worst",
                        json_pack("{so s[oo]}", "index", json_shape(index), "values",
                                  json_number(e->worst_values[0], tn_dtype_of(x[0])),
                                  json_number(e->worst_values[1], tn_dtype_of(x[1]))));
    if (!r->as_json)
        printf("\n  worst at %s: %.*Lg against %.*Lg", tn_shape_text(index).text, digits_of(x[0]),
               e->worst_values[0], digits_of(x[1]), e->worst_values[1]);
}

/* A table keeps neither its dtype nor its axes of size 1. */
static bool has_table(const request *r)
{
    return is_table(&r->sides[0]) || is_table(&r->sides[1]);
}

static bool shapes_match(const request *r, tn_tensor *const x[2])
{
    tn_text shapes[2];
    for (int side = 0; side < 2; side++)
        shapes[side] =
            tn_shape_text(tn_shape_of(has_table(r) ? tn_squeeze(x[side], TN_ALL_AXES) : x[side]));
    return strcmp(shapes[0].text, shapes[1].text) == 0;
}

static tn_status compare_tensors(const request *r, tn_tensor *const x[2], json_t *facts,
                                 const char **verdict)
{
    const char *dtypes[2] = {tn_dtype_name(tn_dtype_of(x[0])), tn_dtype_name(tn_dtype_of(x[1]))};
    json_object_update_new(facts,
                           json_pack("{s[ss] s[oo]}", "dtypes", dtypes[0], dtypes[1], "shapes",
                                     json_shape(tn_shape_of(x[0])), json_shape(tn_shape_of(x[1]))));
    if (!shapes_match(r, x)) {
        *verdict = "shape";
        if (!r->as_json)
            printf("the shapes differ: %s against %s", tn_shape_text(tn_shape_of(x[0])).text,
                   tn_shape_text(tn_shape_of(x[1])).text);
        return TN_OK;
    }
    errors e = {0};
    bool sparse = tn_is_sparse(x[0]) || tn_is_sparse(x[1]);
    tn_status status = (sparse ? compare_entries : compare_values)(r, x[0], x[1], &e);
    if (status)
        return status;
    bool two_dtypes = tn_dtype_of(x[0]) != tn_dtype_of(x[1]);
    bool lenient = has_table(r) || r->atol > 0 || r->rtol > 0 || r->ulps > 0;
    *verdict = e.count ? "values" : two_dtypes && !lenient ? "dtype" : "same";
    if (two_dtypes && !r->as_json)
        printf("%s against %s; ", dtypes[0], dtypes[1]);
    report_errors(r, x, &e, facts);
    return TN_OK;
}

/* A name is NULL on a side that lacks the tensor. */
static tn_status compare_pair(request *r, const char *first, const char *second)
{
    tn_scope *scope = tn_scope_open();
    tn_tensor *x[2] = {NULL, NULL};
    tn_status status = TN_OK;
    for (int side = 0; !status && first && second && side < 2; side++)
        status =
            tn_status_of(x[side] = tn_archive_get(r->sides[side].archive, side ? second : first));
    const char *name = first ? first : second, *verdict = first ? "only_first" : "only_second";
    json_t *facts = json_pack("{so}", "name", json_text(name));
    if (!status && !r->as_json) {
        print_text(stdout, name);
        printf(": %s%s", x[0] ? "" : "only in ", x[0] ? "" : r->paths[!first]);
    }
    if (!status && x[0])
        status = compare_tensors(r, x, facts, &verdict);
    if (!status && !r->as_json)
        puts("");
    json_object_set_new(facts, "verdict", json_string(verdict));
    json_array_append_new(r->tensors, facts);
    r->different += strcmp(verdict, "same") != 0;
    tn_scope_close(scope);
    return status;
}

/* Its one tensor is meant, whatever that is called. */
static bool is_single(const source *side)
{
    return side->picked || is_table(side) || strcmp(tn_archive_format(side->archive), "npy") == 0;
}

static tn_status compare_files(request *r)
{
    const source *a = &r->sides[0], *b = &r->sides[1];
    if (is_single(a) || is_single(b)) {
        const char *first = a->count == 1 || !b->picked ? a->picked : b->picked;
        const char *second = b->count == 1 || !a->picked ? b->picked : a->picked;
        tn_status status = tn_archive_describe(a->archive, first, NULL, NULL);
        if (!status)
            status = tn_archive_describe(b->archive, second, NULL, NULL);
        return status ? status
                      : compare_pair(r, first ? first : name_in(a, 0),
                                     second ? second : name_in(b, 0));
    }
    tn_status status = TN_OK;
    for (int i = 0; !status && i < a->count; i++) {
        const char *name = name_in(a, i);
        status = compare_pair(r, name, tn_archive_has(b->archive, name) ? name : NULL);
    }
    for (int i = 0; !status && i < b->count; i++)
        if (!tn_archive_has(a->archive, name_in(b, i)))
            status = compare_pair(r, NULL, name_in(b, i));
    return status;
}

static int diff(request *r)
{
    if (open_source(r->paths[0], &r->load, &r->sides[0]) ||
        open_source(r->paths[1], &r->load, &r->sides[1]) || compare_files(r))
        return complain_of_last_error();
    if (r->as_json)
        print_exact_json(json_pack("{sb si sO}", "same", !r->different, "different", r->different,
                                   "tensors", r->tensors));
    else
        printf("tensors that differ: %d of %zu\n", r->different, json_array_size(r->tensors));
    return r->different ? EXIT_DIFFERENT : EXIT_SUCCESS;
}

static int run(int count, char **words)
{
    static const struct option options[] = {{"atol", required_argument, NULL, 'a'},
                                            {"rtol", required_argument, NULL, 'r'},
                                            {"ulps", required_argument, NULL, 'u'},
                                            {"json", no_argument, NULL, 'j'},
                                            TABLE_OPTIONS,
                                            COMMON_OPTIONS};
    request r = {0};
    for (int option; (option = next_option(&diff_command, count, words, options, false)) != -1;) {
        take_table_option(option, &r.load);
        r.as_json |= option == 'j';
        double *limit = option == 'a'   ? &r.atol
                        : option == 'r' ? &r.rtol
                        : option == 'u' ? &r.ulps
                                        : NULL;
        if (limit && !(parse_real(optarg, limit) && *limit >= 0))
            return complain("a tolerance is a number of 0 or more, not \"%s\"", optarg);
    }
    if (optind + 2 != count)
        return complain("diff takes two files; see `tenon diff --help`");
    prefer_host();
    r.paths[0] = words[optind];
    r.paths[1] = words[optind + 1];
    r.tensors = json_array();
    int result = diff(&r);
    json_decref(r.tensors);
    tn_archive_free(r.sides[0].archive);
    tn_archive_free(r.sides[1].archive);
    return result;
}

const command diff_command = {
    "diff", "where and by how much two files of tensors differ",
    "usage: tenon diff FILE[:NAME] REFERENCE[:NAME] [OPTION]...\n\n"
    "Pairs tensors by name, and gives the count of elements that differ, the worst place, and the\n"
    "largest absolute, relative and ULP error. NaN equals NaN, and -0 equals 0. Exits with 1 if\n"
    "values or shapes differ, or a tensor is missing. So it does for two dtypes, unless one file\n"
    "is text or a tolerance is given. A sparse tensor equals its dense form.\n\n"
    "  --atol X, --rtol X allow an error of atol + rtol * |reference|\n"
    "  --ulps X           allows this many steps of the coarser dtype\n" SHARED_HELP
    "Example: tenon diff gpu.npz cpu.npz --ulps 4\n",
    run};
