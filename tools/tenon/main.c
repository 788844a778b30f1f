/* The `tenon` command: picks a subcommand, and reads the options that all have. */
#include "command.h"

#include <errno.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

const command *const commands[] = {&info_command,
                                   &ops_command,
                                   &eval_command,
                                   &run_command,
                                   &show_command,
                                   &diff_command,
                                   &check_command,
                                   &compare_command,
                                   &replay_command,
                                   &new_command,
                                   &emulate_command,
                                   &completion_command,
                                   NULL};

int complain(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("tenon: ", stderr);
    vfprintf(stderr, format, arguments);
    fputs("\n", stderr);
    va_end(arguments);
    return EXIT_BAD_USE;
}

/* getopt stays on a word of several letters after one dash, such as -json, until its last. */
static const char *refused_word(int count, char **words)
{
    const char *next = optind < count ? words[optind] : "";
    return optopt && next[0] == '-' && next[1] == optopt && next[2] ? next : words[optind - 1];
}

int next_option(const command *self, int count, char **words, const struct option *options,
                bool stop_at_word)
{
    const char *letters = "+:h";
    for (const struct option *o = options; o->name; o++)
        letters = strcmp(o->name, "output") == 0 ? "+:ho:" : letters;
    for (;;) {
        int option = getopt_long(count, words, letters + !stop_at_word, options, NULL);
        if (option == 'h') {
            fputs(self->help, stdout);
            exit(EXIT_SUCCESS);
        }
        if (option == '?' || option == ':')
            exit(complain("%s %s; see `tenon %s --help`",
                          option == ':' ? words[optind - 1] : refused_word(count, words),
                          option == ':' ? "needs a value" : "is not an option here", self->name));
        if (option != 'P')
            return option;
        if (tn_plugin_load(optarg))
            exit(complain("%s", tn_last_error()));
    }
}

uint64_t whole_number(const char *option, uint64_t limit)
{
    char *end;
    errno = 0;
    uint64_t value = strtoull(optarg, &end, 10);
    if (errno || end == optarg || *end || strchr(optarg, '-') || value > limit)
        exit(complain("%s takes a whole number up to %" PRIu64 ", not \"%s\"", option, limit,
                      optarg));
    return value;
}

double positive_number(const char *option)
{
    char *end;
    double value = strtod(optarg, &end);
    if (end == optarg || *end || !(value > 0 && value < 1e9))
        exit(complain("%s takes a number above 0, such as 5 or 0.5, not \"%s\"", option, optarg));
    return value;
}

json_t *json_text(const char *text)
{
    json_t *value = text ? json_string(text) : json_null();
    char *ascii = value || !text ? NULL : strdup(text);
    for (char *byte = ascii; byte && *byte; byte++)
        *byte = (char)(*byte & 0x80 ? '?' : *byte);
    value = ascii ? json_string(ascii) : value;
    free(ascii);
    return value;
}

void print_json(json_t *value)
{
    json_dumpf(value, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    puts("");
    json_decref(value);
}

static void list_commands(FILE *stream)
{
    fputs("usage: tenon COMMAND [OPTION]...\n\n", stream);
    for (int i = 0; commands[i]; i++)
        fprintf(stream, "  %-12s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\n", stream);
    for (int i = 0; main_options[i].name; i++)
        fprintf(stream, "  %-12s%s\n", main_options[i].name, main_options[i].summary);
    fputs("\nExample: tenon check --help\n", stream);
}

static void print_help(void)
{
    list_commands(stdout);
}

static void print_version(void)
{
    printf("tenon %s\n", tn_version());
}

char *find_prefix(void)
{
    char *self = realpath("/proc/self/exe", NULL);
    char *prefix = self ? strdup(dirname(dirname(self))) : NULL;
    if (!prefix)
        exit(complain("cannot find where this command is installed: %s", strerror(errno)));
    free(self);
    return prefix;
}

static void print_prefix(void)
{
    char *prefix = find_prefix();
    puts(prefix);
    free(prefix);
}

const main_option main_options[] = {
    {"--help", "lists the commands; after one, describes it", print_help},
    {"--version", "prints the version", print_version},
    {"--prefix", "prints the folder that holds Tenon's bin, include and lib", print_prefix},
    {"--man-page", "prints the source of the man page", print_manual},
    {0},
};

static int run(int count, char **words)
{
    if (count < 2) {
        list_commands(stderr);
        return EXIT_BAD_USE;
    }
    const char *option = !strcmp(words[1], "-h") || !strcmp(words[1], "help") ? "--help" : words[1];
    bool describes = count > 2 && strcmp(option, "--help") == 0;
    for (int i = 0; commands[i]; i++) {
        if (strcmp(words[1], commands[i]->name) == 0)
            return commands[i]->run(count - 1, words + 1);
        if (describes && strcmp(words[2], commands[i]->name) == 0)
            return fputs(commands[i]->help, stdout) < 0 ? EXIT_BAD_USE : EXIT_SUCCESS;
    }
    for (int i = 0; main_options[i].name; i++) {
        if (strcmp(option, main_options[i].name) == 0) {
            main_options[i].print();
            return EXIT_SUCCESS;
        }
    }
    return complain("unknown command \"%s\"; see `tenon --help`", words[1]);
}

int main(int count, char **words)
{
    int status = run(count, words);
    tn_shutdown();
    if (fflush(stdout) != 0 || ferror(stdout))
        return complain("cannot write the output: %s", strerror(errno));
    return status;
}
