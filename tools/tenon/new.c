/* tenon new. It writes out a project from templates/, with the user's name in place of `acme`. */
#include "command.h"

#include <tenon/author.h>

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* An op's name has at most 63 characters, and the longest here ends in ".example_backward". */
enum { LONGEST_NAME = 46 };

/* clang-format off */
#define TEMPLATES(X) \
    X(op, build, "CMakeLists.txt") X(op, readme, "README.md") X(op, source, "op.c") \
    X(op, header, "parameters.h") X(op, kernels, "kernels.cu") \
    X(backend, build, "CMakeLists.txt") X(backend, readme, "README.md") \
    X(backend, source, "backend.c") X(backend, header, "scalar.h")
/* clang-format on */

#define EMBED(kind, part, file) \
    TN_EMBED(kind##_##part##_text, ".incbin \"templates/" #kind "/" file "\"\n");
TEMPLATES(EMBED)

static const struct template_file {
    const char *kind, *file, *text;
} templates[] = {
#define ROW(kind, part, file) {#kind, file, kind##_##part##_text},
    TEMPLATES(ROW)};

/* Where this Tenon is installed, as the inside of a quoted CMake argument. */
static void write_prefix(FILE *file)
{
    char *prefix = find_prefix();
    for (const char *letter = prefix; *letter; letter++)
        fprintf(file, "%s%c", strchr("\\\"$;", *letter) ? "\\" : "", *letter);
    free(prefix);
}

static bool write_file(const char *path, const char *text, const char *name)
{
    FILE *file = fopen(path, "wx");
    if (!file)
        return false;
    while (*text) {
        if (strncmp(text, "acme", strlen("acme")) == 0) {
            fputs(name, file);
            text += strlen("acme");
        } else if (strncmp(text, "@PREFIX@", strlen("@PREFIX@")) == 0) {
            write_prefix(file);
            text += strlen("@PREFIX@");
        } else {
            putc(*text++, file);
        }
    }
    bool written = !ferror(file);
    if (fclose(file) == 0 && written)
        return true;
    int cause = errno;
    unlink(path);
    errno = cause;
    return false;
}

static bool is_empty_folder(const char *path)
{
    DIR *folder = opendir(path);
    bool empty = folder != NULL;
    for (const struct dirent *entry; empty && (entry = readdir(folder));)
        empty = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
    if (folder)
        closedir(folder);
    return empty;
}

/* Writes every file of that kind, or leaves none. */
static int write_project(const char *kind, const char *name)
{
    bool made = mkdir(name, 0777) == 0;
    if (!made && errno != EEXIST)
        return complain("cannot make the folder %s: %s", name, strerror(errno));
    if (!made && !is_empty_folder(name))
        return complain("%s is already there; choose another name, or move it away", name);
    char paths[TN_LENGTH(templates)][NAME_MAX];
    for (int i = 0, written = 0; i < TN_LENGTH(templates); i++) {
        if (strcmp(templates[i].kind, kind) != 0)
            continue;
        snprintf(paths[written], NAME_MAX, "%s/%s", name, templates[i].file);
        if (write_file(paths[written++], templates[i].text, name))
            continue;
        complain("cannot write %s: %s", paths[--written], strerror(errno));
        while (written--)
            unlink(paths[written]);
        if (made)
            rmdir(name);
        return EXIT_BAD_USE;
    }
    return EXIT_SUCCESS;
}

static int check_name(const char *name, bool is_op)
{
    size_t length = strlen(name);
    if (length == 0 || length > LONGEST_NAME ||
        strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_") != length)
        return complain("\"%s\" cannot be a name: use 1 to %d lower-case letters, digits and "
                        "underscores, as in my_%s",
                        name, LONGEST_NAME, is_op ? "ops" : "device");
    static const char *const reserved[] = {"auto", "cpu", "cuda", "ref"};
    bool taken = false;
    for (int i = 0; i < TN_LENGTH(reserved); i++)
        taken |= strcmp(name, reserved[i]) == 0;
    for (int i = 0; tn_backend_at(i); i++)
        taken |= strcmp(name, tn_backend_at(i)) == 0;
    if (!is_op && taken)
        return complain("%s already has a meaning in TENON_BACKEND; choose another name", name);
    return EXIT_SUCCESS;
}

static int run(int count, char **words)
{
    static const struct option options[] = {COMMON_OPTIONS};
    next_option(&new_command, count, words, options, false);
    if (count - optind != 2)
        return complain("new takes a kind and a name, as in `tenon new op my_ops`");
    const char *kind = words[optind], *name = words[optind + 1];
    bool is_op = strcmp(kind, "op") == 0;
    if (!is_op && strcmp(kind, "backend") != 0)
        return complain("new makes an op or a backend, not \"%s\"", kind);
    if (check_name(name, is_op) || write_project(kind, name))
        return EXIT_BAD_USE;
    printf("Wrote %s/. Next:\n\n  cd %s\n  cmake -B build && cmake --build build\n"
           "  tenon check --plugin build/%s.so ",
           name, name, name);
    printf(is_op ? "--op %s.example\n" : "--backend %s\n", name);
    return EXIT_SUCCESS;
}

const command new_command = {
    "new", "writes a working plugin project: an op or a backend",
    "usage: tenon new op NAME\n"
    "       tenon new backend NAME\n\n"
    "Writes a project into ./NAME, which must be missing or empty. The op is NAME.example, with\n"
    "CPU and CUDA kernels, forward and backward. The backend is NAME. A name is lower-case\n"
    "letters, digits and underscores. The project's README says how to build and check it.\n\n"
    "Example: tenon new op my_ops\n",
    run};
