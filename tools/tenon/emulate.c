/* tenon emulate. It puts the emulator's stand-ins before CUDA's libraries, and becomes a command.
 */
#include "child.h"

#include "../emulator/common/settings.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* An option's value is its place here, and in `variables`. --plugin is the command's to load. */
static const struct option options[] = {
    {"devices", required_argument, NULL, 0},
    {"memory", required_argument, NULL, 1},
    {"checks", required_argument, NULL, 2},
    {"coalescing", no_argument, NULL, 3},
    {"seed", required_argument, NULL, 4},
    {"multiprocessors", required_argument, NULL, 5},
    {"pool", required_argument, NULL, 6},
    {"bfloat16", required_argument, NULL, 7},
    {"plugin", required_argument, NULL, 8},
    {"help", no_argument, NULL, 'h'},
    {0},
};
static const char *const variables[] = {
    "TENON_EMULATOR_DEVICES",    "TENON_EMULATOR_MEMORY",   "TENON_EMULATOR_CHECKS",
    "TENON_EMULATOR_COALESCING", "TENON_EMULATOR_SEED",     "TENON_EMULATOR_MULTIPROCESSORS",
    "TENON_EMULATOR_POOL",       "TENON_EMULATOR_BFLOAT16", NULL};

static int pass_on_setting(int option, const char *value)
{
    emulator_settings unused;
    const char *expected = settings_parse(&unused, variables[option], value);
    if (expected)
        return complain("--%s is '%s', but must be %s", options[option].name, value, expected);
    return setenv(variables[option], value, 1) ? complain("out of memory") : EXIT_SUCCESS;
}

static int use_stand_ins(void)
{
    char *prefix = find_prefix(), *driver = NULL;
    int length = asprintf(&driver, "%s/lib/tenon/emulator/libcuda.so.1", prefix);
    free(prefix);
    if (length < 0)
        return complain("out of memory");
    int status = access(driver, R_OK) == 0
                     ? prepend_folder("LD_LIBRARY_PATH", dirname(driver))
                     : complain("there is no emulator in %s: Tenon builds one only where it finds "
                                "the CUDA toolkit",
                                dirname(driver));
    free(driver);
    return status;
}

static int run(int count, char **words)
{
    for (int option; (option = next_option(&emulate_command, count, words, options, true)) >= 0;) {
        const char *value = options[option].has_arg ? optarg : "on";
        if (variables[option] ? pass_on_setting(option, value) : pass_on_plugin(value))
            return EXIT_BAD_USE;
    }
    if (optind == count)
        return complain("emulate was given no command to run; see `tenon emulate --help`");
    emulator_settings settings;
    char problem[256];
    if (!settings_read(&settings, problem, sizeof problem))
        return complain("%s", problem);
    if (use_stand_ins())
        return EXIT_BAD_USE;
    execvp(words[optind], words + optind);
    return complain("cannot run %s: %s", words[optind], strerror(errno));
}

const command emulate_command = {
    "emulate", "runs a command with an emulated CUDA device",
    "usage: tenon emulate [OPTION]... -- COMMAND [ARGUMENT]...\n\n"
    "Runs CUDA kernels on the host, and reports their faults on standard error. It shows logic,\n"
    "never speed, and needs g++ and NVRTC. The exit status is the command's.\n\n"
    "  --devices N          how many devices, from 1 to 16 (default 1)\n"
    "  --memory SIZE        each device's memory, such as 512M (default 4G)\n"
    "  --multiprocessors N  how many each device has, which shapes the grids (default 4)\n"
    "  --checks on|off      check every access that a kernel makes (default on)\n"
    "  --pool on|off        reuse buffers as on a GPU, which hides short overruns (default off)\n"
    "  --bfloat16 on|off    whether cuBLAS multiplies it, as an old GPU may not (default on)\n"
    "  --coalescing         print how well each launch's accesses coalesce\n"
    "  --seed N             picks the order in which blocks and threads run (default 0)\n"
    "  --plugin FILE        puts the file's folder in the command's TENON_PLUGIN_PATH\n\n"
    "Example: tenon emulate --devices 2 -- tenon check --backend cuda:1\n",
    run};
