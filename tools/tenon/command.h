/* What the subcommands of `tenon` share. */
#ifndef TENON_COMMAND_H
#define TENON_COMMAND_H

#include <tenon/tenon.h>

#include <getopt.h>
#include <jansson.h>

enum { EXIT_DIFFERENT = 1, EXIT_BAD_USE = 2 };

typedef struct command {
    const char *name;
    const char *summary;
    const char *help;                    /* usage, options and an example */
    int (*run)(int count, char **words); /* words[0] is the name; gives the exit status */
} command;

extern const command run_command, new_command, replay_command;
extern const command compare_command, completion_command;
extern const command check_command, diff_command, eval_command, show_command, emulate_command,
    info_command, ops_command;

/* What `tenon` takes in place of a command. */
typedef struct main_option {
    const char *name;
    const char *summary;
    void (*print)(void);
} main_option;

/* Both end with NULL. */
extern const command *const commands[];
extern const main_option main_options[];

void print_manual(void);

/* The last rows of every command's table of options. */
/* clang-format off */
#define COMMON_OPTIONS \
    {"help", no_argument, NULL, 'h'}, {"plugin", required_argument, NULL, 'P'}, {0}
/* clang-format on */

/* getopt_long, which itself deals with --help, --plugin and mistakes, and exits where that is due.
 * With `stop_at_word`, options end at the first other word. -1 after the last. */
int next_option(const command *self, int count, char **words, const struct option *options,
                bool stop_at_word);

/* Writes "tenon: " and the message to standard error, and gives EXIT_BAD_USE. */
int complain(const char *format, ...) TN_PRINTF(1, 2);

/* The value of the option just read, from 0 to `limit`. Exits if it is anything else. */
uint64_t whole_number(const char *option, uint64_t limit);

/* The same for a number above 0, which may have a fraction. */
double positive_number(const char *option);

/* The folder that holds this command's bin, for the caller to free. Exits if it cannot be found. */
char *find_prefix(void);

/* Any bytes as a JSON string, or null for NULL: a path need not be UTF-8. */
json_t *json_text(const char *text);

/* Prints and frees it. */
void print_json(json_t *value);

#endif
