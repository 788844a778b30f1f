/* Tensors in files and as text. The host's locale changes nothing here. */
#ifndef TENON_IO_H
#define TENON_IO_H

#include <tenon/tensor.h>

#include <stdio.h>

TN_BEGIN_DECLS

/* ---- One tensor a file ----
 * The extension gives the format: .safetensors, .npy, .npz, a table in .csv, .tsv or .txt, or
 * Matrix Market's .mtx or .mtx.gz. The first and the last two also hold sparse tensors. */

/* For tn_load and tn_archive_open. */
typedef struct tn_load_options {
    const char *name; /* which tensor tn_load takes; needed if the file holds several */

    /* For tables; the dtype is for Matrix Market too. What is left at 0 is found from the file. */
    tn_dtype table_dtype; /* else int64 if every number is written as an integer, else float64 */
    char delimiter;       /* ' ' stands for any run of blanks */
    char decimal_mark;    /* '.' or ',' */
    int skip_lines;       /* at the top, whatever they hold */
    uint64_t reserved[4];
} tn_load_options;

/* For tn_save and tn_archive_save. */
typedef struct tn_save_options {
    bool compress;  /* deflates the arrays of an .npz */
    bool symmetric; /* Matrix Market keeps one triangle; fails unless symmetric or skew-symmetric */
    uint64_t reserved[4];
} tn_save_options;

/* A tensor on the selected device. Writing to it never changes the file. On a CPU device, one from
 * a .safetensors file lies in a mapping of that file: while it lives, other programs may replace or
 * delete the file, but must not write into it or cut it short. */
TN_API tn_tensor *tn_load(const char *path, const tn_load_options *options);

/* Replaces the file in one step, or leaves it as it was. Where the format has names, the tensor's
 * is "tensor". */
TN_API tn_status tn_save(const char *path, tn_tensor *x, const tn_save_options *options);

/* ---- Archives: named tensors in order, and metadata ---- */

/* Threads may read one archive at once. The texts that it gives live until it is changed or
 * freed. */
typedef struct tn_archive tn_archive;

/* An empty one; NULL if there is no memory, which the calls that take it then report. */
TN_API tn_archive *tn_archive_new(void);

/* Reads and checks the file's index. A tensor is loaded when it is first asked for. */
TN_API tn_status tn_archive_open(const char *path, const tn_load_options *options,
                                 tn_archive **archive);

/* As tn_save. Only .safetensors keeps the metadata, and only that and .npz take several tensors. */
TN_API tn_status tn_archive_save(const char *path, tn_archive *archive,
                                 const tn_save_options *options);

/* Tensors that were taken from it live on. Does nothing for NULL. */
TN_API void tn_archive_free(tn_archive *archive);

/* "safetensors", "npy", "npz", "table" or "matrix_market"; "" for one that came from no file. */
TN_API const char *tn_archive_format(const tn_archive *archive);

/* How many tensors it has; 0 for NULL. */
TN_API int tn_archive_count(const tn_archive *archive);
/* Whether one of them has that name. */
TN_API bool tn_archive_has(const tn_archive *archive, const char *name);

/* By position; NULL past the last. The one tensor of a format with no names is "tensor". */
TN_API const char *tn_archive_name_at(const tn_archive *archive, int position);

/* Below, a NULL name stands for the only tensor. A tensor of a dtype that Tenon lacks fails here,
 * and not when the file is opened, so that the others can be used. */

/* Loads nothing. Either pointer may be NULL. */
TN_API tn_status tn_archive_describe(const tn_archive *archive, const char *name, tn_shape *shape,
                                     tn_dtype *dtype);

/* The entries of a sparse tensor; -1 for a dense one, or none. Loads nothing. */
TN_API int64_t tn_archive_sparse_count(const tn_archive *archive, const char *name);

/* Every call with one name gives the same memory. */
TN_API tn_tensor *tn_archive_get(tn_archive *archive, const char *name);

/* Adds or replaces a tensor, which shares the memory of `x`. The name is UTF-8. */
TN_API tn_status tn_archive_put(tn_archive *archive, const char *name, tn_tensor *x);

/* The value of a key, or NULL. Keys and values are UTF-8. */
TN_API const char *tn_archive_metadata(const tn_archive *archive, const char *key);
/* Adds or replaces a key. */
TN_API tn_status tn_archive_set_metadata(tn_archive *archive, const char *key, const char *value);

/* The key that follows `key`, or with NULL the first; NULL after the last. */
TN_API const char *tn_archive_next_key(const tn_archive *archive, const char *key);

/* ---- Text ---- */

/* For tn_print. A field that is 0 has the default that stands beside it. */
typedef struct tn_print_options {
    bool all;         /* never shortens */
    bool gradient;    /* also prints the gradient that a parameter has collected */
    bool values_only; /* leaves out the line with the dtype, shape and device */
    int precision;    /* the most digits after the point: 8 */
    int threshold;    /* more elements than this are shortened: 1000 */
    int edge_items;   /* kept at each end of a shortened axis: 3 */
    int line_width;   /* 75 */
    uint64_t reserved[4];
} tn_print_options;

/* Prints as NumPy does, under a line such as "float32 (2, 3) on cpu:0". A sparse tensor gets
 * a line for each entry, and the threshold counts those. */
TN_API tn_status tn_print(FILE *stream, tn_tensor *x, const tn_print_options *options);

/* The full-precision form, which is that of a .txt file: a comment with the dtype and shape, then
 * a line for each row. tn_load and tn_scan read it back to the same bits, those of a NaN too. */
TN_API tn_status tn_print_exact(FILE *stream, tn_tensor *x);

/* Reads as many values as `x` has, in row-major order, and writes them like tn_assign. Blanks,
 * commas, semicolons, brackets and # comments lie between them. It stops right after the last.
 * If it fails, `x` is unchanged. */
TN_API tn_status tn_scan(FILE *stream, tn_tensor *x);

TN_END_DECLS

#endif
