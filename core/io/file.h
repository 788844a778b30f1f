/* Reading a file, and replacing one in a single step. Their messages name no path. */
#ifndef TENON_IO_FILE_H
#define TENON_IO_FILE_H

#include <tenon/status.h>

#include <stdio.h>

/* Sets the message "cannot `action`: " and what errno says. */
tn_status tn_fail_errno(const char *action);

/* With those above it. It is no failure if it exists. */
tn_status tn_make_folder(const char *folder);

/* For Tenon's own formats, of which every version up to the newest is read. */
tn_status tn_check_format_version(int64_t version, int newest);

typedef struct tn_input {
    FILE *stream;
    uint64_t size;
} tn_input;

/* Takes only a regular file. If the stream is set, even on failure, the caller closes it. */
tn_status tn_input_open(const char *path, tn_input *input);

/* Exactly these bytes. A long run is read by several threads. */
tn_status tn_input_read(const tn_input *input, uint64_t offset, void *data, size_t bytes);

/* Calls `write` on a new file, which then takes the place of `path` if nothing has failed. */
tn_status tn_replace_file(const char *path, tn_status (*write)(FILE *stream, void *context),
                          void *context);

/* A tn_sink whose context is a stream. */
tn_status tn_write_bytes(void *stream, const void *data, size_t bytes);

#endif
