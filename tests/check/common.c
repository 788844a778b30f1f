/* What the checker's tests share. */
#include "common.h"

#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

static char folder[] = "/tmp/tenon-check-XXXXXX";
static json_t *kept;

void enter_folder(void)
{
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
    setenv("TENON_PLUGIN_PATH", built("tests/plugins/planted"), 1);
    unsetenv("TENON_BACKEND");
    kept = json_array();
    open_scope();
}

void leave_folder(void)
{
    char command[64];
    const char *output;
    close_scope();
    json_decref(kept);
    snprintf(command, sizeof command, "rm -r %s", folder);
    cr_expect(chdir("/") == 0 && run_shell(command, &output) == 0);
}

json_t *tenon_json(const char *fault, int status, const char *format, ...)
{
    char words[1024], command[2048];
    const char *output;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(words, sizeof words, format, arguments);
    va_end(arguments);
    snprintf(command, sizeof command, PLANT("%s") TENON "%s --json >out.json", fault, words);
    int got = run_shell(command, &output);
    cr_expect_eq(got, status, "%s gave %d: %s", command, got, output);
    json_t *result = json_load_file("out.json", 0, NULL);
    json_array_append_new(kept, result);
    return result;
}

json_t *at(json_t *value, const char *path)
{
    for (size_t length; *path; path += length + (path[length] == '.')) {
        length = strcspn(path, ".");
        value = json_is_array(value) ? json_array_get(value, strtoul(path, NULL, 10))
                                     : json_object_getn(value, path, length);
    }
    return value;
}

const char *text_at(json_t *value, const char *path)
{
    const char *text = json_string_value(at(value, path));
    return text ? text : "";
}

long long count_at(json_t *value, const char *path)
{
    return json_is_integer(at(value, path)) ? json_integer_value(at(value, path)) : -1;
}

const char *kinds_of(json_t *proof)
{
    static char kinds[256];
    json_t *notes = at(proof, "diagnosis");
    kinds[0] = '\0';
    for (size_t i = 0; i < json_array_size(notes); i++)
        snprintf(kinds + strlen(kinds), sizeof kinds - strlen(kinds), "%s ",
                 text_at(json_array_get(notes, i), "kind"));
    return kinds;
}
