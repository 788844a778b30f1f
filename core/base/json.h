/* JSON to and from text, when memory may run out. */
#ifndef TENON_BASE_JSON_H
#define TENON_BASE_JSON_H

#include <tenon/status.h>

#include <jansson.h>

/* As json_loadb. It fails only for want of memory: for a text that is no JSON, *value is NULL and
 * `error` says why. */
tn_status tn_json_parse(const char *text, size_t length, size_t flags, json_t **value,
                        json_error_t *error);

/* As json_dumps: the caller frees the text. NULL if it fails. */
char *tn_json_dump(const json_t *value, size_t flags);

#endif
