/* The Matrix Market formats, and the writing of them. */
#include "io/market.h"

#include "io/number.h"
#include "sparse/sparse.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

tn_status tn_open_gzip(FILE *stream, const char *mode, gzFile *file)
{
    enum { BUFFER_BYTES = 1 << 17 };
    int descriptor = dup(fileno(stream));
    *file = descriptor < 0 ? NULL : gzdopen(descriptor, mode);
    if (*file) {
        gzbuffer(*file, BUFFER_BYTES);
        return TN_OK;
    }
    tn_status status = tn_fail_errno("open a stream for it");
    if (descriptor >= 0)
        close(descriptor);
    return status;
}

/* A matrix on the host, in row-major order. A dense one has no keys. */
typedef struct matrix {
    int64_t count;
    tn_dtype dtype; /* float64, int64 or uint64 */
    int64_t *keys;
    tn_number *values;
} matrix;

static tn_status download(tn_tensor *x, matrix *m)
{
    tn_tensor *values = tn_is_sparse(x) ? x->sparse.values : x;
    if (tn_failed(values))
        return tn_status_of(values);
    m->count = values->count;
    m->dtype = tn_is_float(x->dtype) ? TN_FLOAT64 : x->dtype == TN_UINT64 ? TN_UINT64 : TN_INT64;
    m->values = calloc((size_t)m->count + 1, sizeof *m->values);
    m->keys = tn_is_sparse(x) ? calloc((size_t)m->count + 1, sizeof *m->keys) : NULL;
    if (!m->values || (tn_is_sparse(x) && !m->keys))
        return tn_fail_host_memory((size_t)m->count * sizeof *m->values);
    tn_status status = tn_read(values, m->values, m->count, m->dtype);
    return status || !m->keys ? status : tn_read(x->sparse.keys, m->keys, m->count, TN_INT64);
}

static void free_matrix(matrix *m)
{
    free(m->keys);
    free(m->values);
}

/* ---- Symmetry ---- */

typedef enum symmetry { GENERAL, SYMMETRIC, SKEW } symmetry;

static bool are_opposite(tn_number a, tn_number b, tn_dtype dtype)
{
    if (dtype == TN_FLOAT64)
        return a.float64 == -b.float64;
    return dtype == TN_INT64 && a.int64 != INT64_MIN && b.int64 == -a.int64;
}

/* `mirror` is the transpose. */
static symmetry symmetry_of(const matrix *m, const matrix *mirror)
{
    bool same = true, opposite = true;
    for (int64_t i = 0; i < m->count && (same || opposite); i++) {
        bool paired = !m->keys || !mirror->keys || m->keys[i] == mirror->keys[i];
        same &= paired && m->values[i].uint64 == mirror->values[i].uint64;
        opposite &= paired && are_opposite(m->values[i], mirror->values[i], m->dtype);
    }
    return same ? SYMMETRIC : opposite ? SKEW : GENERAL;
}

static tn_status find_symmetry(tn_tensor *x, const matrix *m, symmetry *found)
{
    matrix mirror = {0};
    bool square = tn_size(x, 0) == tn_size(x, 1);
    tn_status status = square ? download(tn_matrix_transpose(x), &mirror) : TN_OK;
    *found = !status && mirror.values ? symmetry_of(m, &mirror) : GENERAL;
    free_matrix(&mirror);
    return status || *found
               ? status
               : tn_fail(TN_ERROR_ARGUMENT, "the matrix is neither symmetric nor skew-symmetric");
}

/* ---- Writing ---- */

typedef struct writer {
    gzFile file;
    matrix m;
    int64_t rows, columns;
    symmetry symmetry;
    bool pattern;
} writer;

static bool is_written(const writer *w, int64_t row, int64_t column)
{
    return w->symmetry == GENERAL || row >= column + (w->symmetry == SKEW);
}

static tn_number_text text_at(const writer *w, int64_t position)
{
    tn_number value = w->m.values[position];
    if (w->m.dtype == TN_FLOAT64 && isnan(value.float64))
        value.float64 = NAN; /* other readers know no payload */
    return tn_exact_text(&value, w->m.dtype);
}

static void write_coordinates(const writer *w)
{
    int64_t count = 0;
    for (int64_t i = 0; i < w->m.count; i++)
        count += is_written(w, w->m.keys[i] / w->columns, w->m.keys[i] % w->columns);
    bool fine =
        gzprintf(w->file, "%" PRId64 " %" PRId64 " %" PRId64 "\n", w->rows, w->columns, count) > 0;
    for (int64_t i = 0; fine && i < w->m.count; i++) {
        int64_t row = w->m.keys[i] / w->columns, column = w->m.keys[i] % w->columns;
        if (is_written(w, row, column))
            fine = gzprintf(w->file, "%" PRId64 " %" PRId64 "%s%s\n", row + 1, column + 1,
                            w->pattern ? "" : " ", w->pattern ? "" : text_at(w, i).text) > 0;
    }
}

static void write_array(const writer *w)
{
    bool fine = gzprintf(w->file, "%" PRId64 " %" PRId64 "\n", w->rows, w->columns) > 0;
    for (int64_t i = 0; fine && i < w->m.count; i++) {
        int64_t row = i % w->rows, column = i / w->rows;
        if (is_written(w, row, column))
            fine = gzprintf(w->file, "%s\n", text_at(w, row * w->columns + column).text) > 0;
    }
}

/* zlib keeps its first failure. */
static tn_status write_all(writer *w, FILE *stream, const char *mode)
{
    static const char *const symmetries[] = {"general", "symmetric", "skew-symmetric"};
    const char *kind = w->pattern                 ? "pattern"
                       : w->m.dtype == TN_FLOAT64 ? "real"
                       : w->m.dtype == TN_INT64   ? "integer"
                                                  : "unsigned-integer";
    tn_status status = tn_open_gzip(stream, mode, &w->file);
    if (status)
        return status;
    locale_t outer = uselocale(tn_c_locale());
    gzprintf(w->file, "%%%%MatrixMarket matrix %s %s %s\n", w->m.keys ? "coordinate" : "array",
             kind, symmetries[w->symmetry]);
    if (w->m.keys)
        write_coordinates(w);
    else
        write_array(w);
    uselocale(outer);
    int code;
    gzerror(w->file, &code);
    return gzclose(w->file) != Z_OK || code != Z_OK ? tn_fail_errno("write") : TN_OK;
}

static tn_status save_market(const tn_archive *archive, FILE *stream,
                             const tn_save_options *options, const char *mode)
{
    tn_tensor *x = tn_entry_at(archive, 0)->tensor;
    if (tn_rank(x) != 1 && tn_rank(x) != 2)
        return tn_fail(TN_ERROR_SHAPE,
                       "Matrix Market holds a matrix or a column, not shape %s; use .safetensors",
                       tn_shape_text(x->layout.shape).text);
    writer w = {.rows = tn_size(x, 0),
                .columns = tn_rank(x) == 2 ? tn_size(x, 1) : 1,
                .pattern = tn_is_sparse(x) && x->dtype == TN_BOOL};
    x = tn_reshape(w.pattern ? tn_to_sparse(x) : x, TN_SHAPE(w.rows, w.columns));
    tn_status status = download(x, &w.m);
    if (!status && options->symmetric)
        status = find_symmetry(x, &w.m, &w.symmetry);
    if (!status)
        status = write_all(&w, stream, mode);
    free_matrix(&w.m);
    return status;
}

static tn_status save_plain(const tn_archive *archive, FILE *stream, const tn_save_options *options)
{
    return save_market(archive, stream, options, "wT");
}

static tn_status save_gzipped(const tn_archive *archive, FILE *stream,
                              const tn_save_options *options)
{
    return save_market(archive, stream, options, "w");
}

static tn_status open_market(tn_archive *archive, const tn_load_options *options)
{
    return tn_archive_put(archive, TN_ONLY_NAME,
                          tn_read_market(&archive->input, options->table_dtype));
}

const tn_format tn_mtx_format = {.name = "matrix_market",
                                 .extension = ".mtx",
                                 .open = open_market,
                                 .save = save_plain,
                                 .holds_sparse = true};
const tn_format tn_mtx_gz_format = {.name = "matrix_market",
                                    .extension = ".mtx.gz",
                                    .open = open_market,
                                    .save = save_gzipped,
                                    .holds_sparse = true};
