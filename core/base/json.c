/* JSON to and from text. When one of its buffers cannot grow, Jansson 2.14 goes on without the
 * bytes: its reader then runs past the end of a string, and its writer leaves out a key. */
#include "base/json.h"

#include "base/error.h"

#include <errno.h>
#include <stdlib.h>

typedef struct source {
    const char *text;
    size_t length, position;
    bool short_of_memory;
} source;

/* A byte at a time, so that the text ends at the first allocation that fails. */
static size_t give_byte(void *byte, size_t room, void *context)
{
    (void)room;
    source *s = context;
    s->short_of_memory |= errno == ENOMEM;
    if (s->short_of_memory || s->position == s->length)
        return 0;
    *(char *)byte = s->text[s->position++];
    return 1;
}

/* An allocator may set errno and then succeed by other means, so a parse is made again as long as
 * that gets it further. */
tn_status tn_json_parse(const char *text, size_t length, size_t flags, json_t **value,
                        json_error_t *error)
{
    for (size_t reached = 0;;) {
        source s = {.text = text, .length = length};
        errno = 0;
        *value = json_load_callback(give_byte, &s, flags, error);
        if (!s.short_of_memory && errno != ENOMEM)
            return TN_OK;
        json_decref(*value);
        *value = NULL;
        if (s.position <= reached)
            return tn_fail(TN_ERROR_MEMORY, "out of host memory for %zu bytes of JSON", length);
        reached = s.position;
    }
}

char *tn_json_dump(const json_t *value, size_t flags)
{
    size_t length = json_dumpb(value, NULL, 0, flags);
    char *text = length ? calloc(length + 1, 1) : NULL;
    if (text && json_dumpb(value, text, length, flags) == length)
        return text;
    free(text);
    return NULL;
}
