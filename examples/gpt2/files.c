/* Reads text and JSON, and writes JSON. */
#include "files.h"

#include "utf8.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char byte_order_mark[] = "\xEF\xBB\xBF";

path path_in(const char *folder, const char *name)
{
    path joined;
    if (snprintf(joined.text, sizeof joined.text, "%s/%s", folder, name) >= PATH_MAX)
        joined.text[0] = '\0';
    return joined;
}

bool file_exists(const char *folder, const char *name)
{
    return access(path_in(folder, name).text, F_OK) == 0;
}

tn_status fail_on_file(const char *action, const char *file)
{
    tn_fail(TN_ERROR_FILE, "cannot %s %s: %s", action, file, strerror(errno));
    return TN_ERROR_FILE;
}

tn_status fail_for_memory(void)
{
    tn_fail(TN_ERROR_MEMORY, "out of host memory");
    return TN_ERROR_MEMORY;
}

tn_status make_folder(const char *folder)
{
    path partial = path_in(folder, "");
    for (char *slash = partial.text; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(partial.text, 0777) != 0 && errno != EEXIST)
            return fail_on_file("create", partial.text);
        *slash = '/';
    }
    return access(partial.text, W_OK) == 0 ? TN_OK : fail_on_file("write into", folder);
}

/* Returns the new length. */
static size_t normalize(char *text, size_t length)
{
    size_t kept = 0, mark = strlen(byte_order_mark);
    for (size_t at = strncmp(text, byte_order_mark, mark) == 0 ? mark : 0; at < length; at++) {
        if (text[at] != '\r')
            text[kept++] = text[at];
        else if (text[at + 1] != '\n')
            text[kept++] = '\n';
    }
    text[kept] = '\0';
    return kept;
}

tn_status read_text(const char *file, char **text)
{
    *text = NULL;
    bool standard = strcmp(file, "-") == 0;
    FILE *stream = standard ? stdin : fopen(file, "rb");
    if (!stream)
        return fail_on_file("open", file);
    size_t capacity = 0;
    ssize_t length = getdelim(text, &capacity, '\0', stream); /* all of it, if it is text */
    tn_status status = TN_OK;
    if (ferror(stream) || (length < 0 && !feof(stream))) {
        status = fail_on_file("read", file);
    } else if (length < 0) {
        free(*text);
        status = (*text = strdup("")) ? TN_OK : fail_for_memory();
    } else {
        status =
            utf8_check(standard ? "standard input" : file, *text, normalize(*text, (size_t)length));
    }
    if (!standard)
        fclose(stream);
    if (status) {
        free(*text);
        *text = NULL;
    }
    return status;
}

tn_status read_json(const char *folder, const char *name, size_t flags, json_t **object)
{
    path file = path_in(folder, name);
    char *text;
    json_error_t error;
    *object = NULL;
    tn_status status = read_text(file.text, &text);
    if (!status && !(*object = json_loads(text, flags, &error)))
        status = tn_fail(TN_ERROR_FILE, "%s: line %d is not valid JSON: %s", file.text, error.line,
                         error.text);
    else if (!status && !json_is_object(*object))
        status = tn_fail(TN_ERROR_FILE, "%s does not hold a JSON object", file.text);
    free(text);
    return status;
}

tn_status write_json(const char *folder, const char *name, json_t *object, size_t flags)
{
    if (!object)
        return fail_for_memory();
    path file = path_in(folder, name), draft = path_in(folder, ".json.part");
    FILE *stream = fopen(draft.text, "w");
    bool written = stream && json_dumpf(object, stream, flags) == 0 && putc('\n', stream) != EOF &&
                   fflush(stream) == 0 && fsync(fileno(stream)) == 0;
    written = stream && fclose(stream) == 0 && written && rename(draft.text, file.text) == 0;
    tn_status status = written ? TN_OK : fail_on_file("write", file.text);
    if (!written)
        remove(draft.text);
    json_decref(object);
    return status;
}
