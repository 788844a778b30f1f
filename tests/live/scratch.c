/* What the tests of the live check, of drift and of the profiler share. */
#include "scratch.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char folder[] = P_tmpdir "/tenon-live-XXXXXX";
static json_t *loaded;

void enter_scratch(void)
{
    cr_assert(mkdtemp(folder) && chdir(folder) == 0 && setenv("TMPDIR", folder, 1) == 0);
    open_scope();
}

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *place)
{
    (void)file, (void)kind, (void)place;
    return remove(path);
}

void leave_scratch(void)
{
    json_decref(loaded);
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    close_scope();
}

void use_faulty(const char *fault)
{
    load_test_plugin("faulty", fault);
    ASSERT_OK(tn_select_backend("faulty"));
}

json_t *json_in(const char *path)
{
    json_error_t error;
    json_decref(loaded);
    loaded = json_load_file(path, 0, &error);
    cr_assert(loaded, "%s: %s", path, error.text);
    return loaded;
}

json_t *json_at(json_t *value, const char *path)
{
    for (const char *key = path; *key;) {
        size_t length = strcspn(key, "/");
        value = json_is_array(value) ? json_array_get(value, strtoul(key, NULL, 10))
                                     : json_object_getn(value, key, length);
        key += length + (key[length] == '/');
    }
    cr_assert(value, "there is no %s", path);
    return value;
}
