/* The small files of a model's folder, and text files. Each message names the path. */
#ifndef GPT2_FILES_H
#define GPT2_FILES_H

#include <tenon/status.h>

#include <jansson.h>
#include <limits.h>

/* One that is too long is "", which no call can open. */
typedef struct path {
    char text[PATH_MAX];
} path;

path path_in(const char *folder, const char *name);
bool file_exists(const char *folder, const char *name);

/* "cannot `action` `file`: " and what errno says. */
tn_status fail_on_file(const char *action, const char *file);
tn_status fail_for_memory(void);

/* Makes the folder and any that are missing above it. */
tn_status make_folder(const char *folder);

/* UTF-8 with no NUL, from a file or, for "-", standard input. A byte-order mark is dropped, and
 * lines end in LF. The caller frees *text. */
tn_status read_text(const char *file, char **text);

/* The caller owns *object. */
tn_status read_json(const char *folder, const char *name, size_t flags, json_t **object);

/* Replaces the file in one step. Takes over `object`, and reports NULL as a lack of memory. */
tn_status write_json(const char *folder, const char *name, json_t *object, size_t flags);

#endif
