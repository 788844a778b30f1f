/* Parses the emulator's settings. */
#include "settings.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Returns the text after the digits, or NULL if there are none or too many. */
static const char *parse_digits(const char *text, uint64_t *number)
{
    char *rest = NULL;
    errno = 0;
    *number = strtoull(text, &rest, 10);
    return isdigit((unsigned char)*text) && errno == 0 ? rest : NULL;
}

static bool parse_switch(const char *text, bool *on)
{
    *on = strcasecmp(text, "on") == 0 || strcmp(text, "1") == 0;
    return *on || strcasecmp(text, "off") == 0 || strcmp(text, "0") == 0;
}

static bool parse_devices(emulator_settings *settings, const char *text)
{
    uint64_t count = 0;
    const char *rest = parse_digits(text, &count);
    settings->devices = (int)count;
    return rest && !*rest && count >= 1 && count <= EMULATOR_MAX_DEVICES;
}

static bool parse_multiprocessors(emulator_settings *settings, const char *text)
{
    uint64_t count = 0;
    const char *rest = parse_digits(text, &count);
    settings->multiprocessors = (int)count;
    return rest && !*rest && count >= 1 && count <= 1024;
}

static bool parse_memory(emulator_settings *settings, const char *text)
{
    static const char units[] = "KMGT";
    uint64_t count = 0;
    const char *rest = parse_digits(text, &count);
    if (!rest)
        return false;
    const char *unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    if (unit)
        rest += strcasecmp(rest + 1, "iB") == 0 ? 2 : 1;
    settings->memory = count << shift;
    return (!*rest || strcasecmp(rest, "B") == 0) && count > 0 && count <= SIZE_MAX / 2 >> shift;
}

static bool parse_checks(emulator_settings *settings, const char *text)
{
    return parse_switch(text, &settings->checks);
}

static bool parse_coalescing(emulator_settings *settings, const char *text)
{
    return parse_switch(text, &settings->coalescing);
}

static bool parse_pool(emulator_settings *settings, const char *text)
{
    return parse_switch(text, &settings->pool);
}

static bool parse_bfloat16(emulator_settings *settings, const char *text)
{
    return parse_switch(text, &settings->bfloat16);
}

static bool parse_seed(emulator_settings *settings, const char *text)
{
    const char *rest = parse_digits(text, &settings->seed);
    return rest && !*rest;
}

static const struct variable {
    const char *name;
    bool (*parse)(emulator_settings *settings, const char *text);
    const char *expected;
} variables[] = {
    {"TENON_EMULATOR_DEVICES", parse_devices, "a number from 1 to 16"},
    {"TENON_EMULATOR_MEMORY", parse_memory, "a size such as 65536, 512M or 8G"},
    {"TENON_EMULATOR_CHECKS", parse_checks, "on or off"},
    {"TENON_EMULATOR_COALESCING", parse_coalescing, "on or off"},
    {"TENON_EMULATOR_SEED", parse_seed, "a whole number"},
    {"TENON_EMULATOR_MULTIPROCESSORS", parse_multiprocessors, "a number from 1 to 1024"},
    {"TENON_EMULATOR_POOL", parse_pool, "on or off"},
    {"TENON_EMULATOR_BFLOAT16", parse_bfloat16, "on or off"},
    {0},
};

const char *settings_parse(emulator_settings *settings, const char *variable, const char *text)
{
    for (const struct variable *known = variables; known->name; known++)
        if (strcmp(known->name, variable) == 0 && !known->parse(settings, text))
            return known->expected;
    return NULL;
}

bool settings_read(emulator_settings *settings, char *problem, size_t capacity)
{
    *settings = (emulator_settings){.devices = 1,
                                    .memory = (size_t)4 << 30,
                                    .multiprocessors = 4,
                                    .checks = true,
                                    .bfloat16 = true};
    for (const struct variable *known = variables; known->name; known++) {
        const char *text = secure_getenv(known->name);
        if (text && *text && !known->parse(settings, text)) {
            snprintf(problem, capacity, "%s is '%s', but must be %s", known->name, text,
                     known->expected);
            return false;
        }
    }
    if (settings->coalescing && !settings->checks) {
        snprintf(problem, capacity, "the coalescing figure needs the access checks, which are off");
        return false;
    }
    return true;
}
