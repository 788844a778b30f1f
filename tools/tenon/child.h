/* What the subcommands that run a user's command share. A call that gives an int gives 0, or else
 * complains. */
#ifndef TENON_CHILD_H
#define TENON_CHILD_H

#include "command.h"

/* These three change the environment that the command will get. A NULL value unsets. */
int pass_on(const char *variable, const char *value);
int prepend_folder(const char *variable, const char *folder);
int pass_on_plugin(const char *file);

/* In place of COMMON_OPTIONS. */
/* clang-format off */
#define CHILD_OPTIONS \
    {"help", no_argument, NULL, 'h'}, {"plugin", required_argument, NULL, 'p'}, {0}
/* clang-format on */

/* As next_option, up to the command, which starts at `optind`. It exits if there is none. A plugin
 * is loaded, and passed on. */
int next_child_option(const command *self, int count, char **words, const struct option *options);

/* Whether one of the words is "--". */
bool names_a_command(int count, char **words);

typedef struct ending {
    int status;       /* as a shell gives it */
    bool interrupted; /* somebody asked it to stop */
    char text[96];    /* "exited with status 3" */
} ending;

/* Runs the command with no shell, and waits for it. With `output_aside`, its standard output goes
 * to standard error. */
int run_child(char *const *words, bool output_aside, ending *end);

/* An absolute path, or NULL after a complaint. */
char *new_scratch_folder(void);
void remove_scratch_folder(char *folder);

/* ---- check_program.c ---- */

/* tenon check -- COMMAND. Gives the exit status. */
int check_program(int count, char **words);

#endif
