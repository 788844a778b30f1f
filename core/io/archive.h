/* An archive, and what a file format does to fill or write one. */
#ifndef TENON_IO_ARCHIVE_H
#define TENON_IO_ARCHIVE_H

#include "base/fork.h"
#include "io/file.h"
#include "io/host.h"

#include <tenon/io.h>

#include <jansson.h>

#define TN_ONLY_NAME "tensor"

typedef struct tn_entry {
    char *name;
    tn_shape shape;
    tn_dtype dtype;
    uint64_t place[2];  /* where it is in the file, in the format's own terms */
    tn_tensor *refusal; /* an error tensor, if the index shows that it cannot be loaded */
    tn_tensor *tensor;  /* once it is loaded */
    bool sparse;        /* if so, `place` is that of its values */
    int64_t stored;
    uint64_t coordinates_place[2];
} tn_entry;

/* Each function runs in a scope, and its caller adds the path to a message. */
typedef struct tn_format {
    const char *name, *extension;
    bool several; /* it holds any number of tensors, by name */
    tn_status (*open)(tn_archive *archive, const tn_load_options *options);
    tn_tensor *(*load)(tn_archive *archive, const tn_entry *entry); /* one call at a time */
    void (*close)(void *source);
    /* Every entry is loaded. */
    tn_status (*save)(const tn_archive *archive, FILE *stream, const tn_save_options *options);
    bool holds_sparse;
} tn_format;

extern const tn_format tn_safetensors_format, tn_npy_format, tn_npz_format, tn_csv_format,
    tn_tsv_format, tn_txt_format, tn_mtx_format, tn_mtx_gz_format;

struct tn_archive {
    const tn_format *format; /* NULL if it came from no file */
    char *path;
    tn_input input;
    void *source; /* the format's */
    tn_lock loading;
    tn_buffer entries;
    json_t *positions, *metadata; /* objects, by name and by key */
};

static inline tn_entry *tn_entry_at(const tn_archive *archive, int position)
{
    return (tn_entry *)(void *)archive->entries.data + position;
}

/* Adds a copy of `entry` under a name that is new. If `refusal` is a failure, the entry keeps it
 * with the thread's message. */
tn_status tn_archive_add(tn_archive *archive, const char *name, tn_entry entry, tn_status refusal);

/* ---- sparse_entries.c ---- */

/* Fills `flat`, which is empty or NULL, with the loaded entries, each sparse one in its parts. */
tn_status tn_split_sparse_entries(const tn_archive *archive, tn_archive *flat);

/* Undoes that in the index of a file that was just opened. */
tn_status tn_join_sparse_entries(tn_archive *archive);
tn_tensor *tn_load_sparse_entry(tn_archive *archive, const tn_entry *entry);

/* ---- formats.c ---- */

/* Sets the message for a file of PyTorch's. */
tn_status tn_fail_pytorch(void);

#endif
