/* Reads the declarations in NVRTC's PTX, which has one a line. */
#include "ptx.h"

#include "common/compile.h"

#include <stdlib.h>
#include <string.h>

/* What follows `prefix` at the start of `line`, or NULL. */
static char *after(char *line, const char *prefix)
{
    return strncmp(line, prefix, strlen(prefix)) == 0 ? line + strlen(prefix) : NULL;
}

static char *cut_name(char *text)
{
    text[strcspn(text, "([ ,;")] = '\0';
    return text;
}

/* Of ".align 4 .b8 tile[1024];" or ".align 4 .f32 total;". */
static unsigned variable_bytes(const char *declaration)
{
    const char *type = strrchr(declaration, '.'), *count = strchr(declaration, '[');
    unsigned long bits = type ? strtoul(type + 2, NULL, 10) : 0;
    return (unsigned)(bits / 8 * (count ? strtoul(count + 1, NULL, 10) : 1));
}

/* Of "256, 1, 1". */
static unsigned product(char *list)
{
    unsigned result = 1;
    do
        result *= (unsigned)strtoul(list, &list, 10);
    while (*list++ == ',');
    return result;
}

void ptx_describe(char *ptx, kernel_image *image)
{
    const char *kernel = NULL;
    kernel_limits limits = {0};
    char *position = NULL, *rest = NULL;
    for (char *line = strtok_r(ptx, "\n", &position); line;
         line = strtok_r(NULL, "\n", &position)) {
        if ((rest = after(line, ".target "))) {
            image_add(image, PART_ARCHITECTURE, cut_name(rest), NULL, 0);
        } else if (after(line, ".extern .shared")) {
            image_add(image, PART_DYNAMIC_SHARED, cut_name(strrchr(line, ' ') + 1), NULL, 0);
        } else if (*line == '.' && (rest = strstr(line, ".entry "))) {
            kernel = cut_name(rest + strlen(".entry "));
            limits = (kernel_limits){.threads = 1024};
        } else if ((rest = after(line, ".maxntid "))) {
            limits.threads = product(rest);
        } else if ((rest = after(line, "\t.shared "))) {
            limits.static_shared += variable_bytes(rest);
        } else if (kernel && strcmp(line, "}") == 0) {
            image_add(image, PART_LIMITS, kernel, &limits, sizeof limits);
            kernel = NULL;
        }
    }
}

bool ptx_needs_assembler(const char *ptx)
{
    unsigned long shared = 0;
    for (const char *at = ptx; (at = strstr(at, ".shared .align ")); at++) {
        char *declaration = strndup(at, strcspn(at, "\n"));
        if (!declaration)
            return true;
        shared += variable_bytes(declaration);
        free(declaration);
    }
    return shared > DEFAULT_SHARED_LIMIT || strstr(ptx, "\n.extern ");
}
