/* Running a user's command. */
#include "child.h"

#include <errno.h>
#include <ftw.h>
#include <libgen.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

int prepend_folder(const char *variable, const char *folder)
{
    if (strpbrk(folder, ":;"))
        return complain("%s cannot hold the folder %s, which has : or ; in it", variable, folder);
    const char *rest = getenv(variable);
    rest = rest ? rest : "";
    char *list = NULL;
    if (asprintf(&list, "%s%s%s", folder, *rest ? ":" : "", rest) < 0)
        return complain("out of memory");
    int status = setenv(variable, list, 1) ? complain("out of memory") : EXIT_SUCCESS;
    free(list);
    return status;
}

int pass_on_plugin(const char *file)
{
    char *path = realpath(file, NULL);
    if (!path)
        return complain("cannot find the plugin %s: %s", file, strerror(errno));
    int status = prepend_folder("TENON_PLUGIN_PATH", dirname(path));
    free(path);
    return status;
}

int pass_on(const char *variable, const char *value)
{
    return (value ? setenv(variable, value, 1) : unsetenv(variable)) ? complain("out of memory")
                                                                     : EXIT_SUCCESS;
}

int next_child_option(const command *self, int count, char **words, const struct option *options)
{
    int option;
    while ((option = next_option(self, count, words, options, true)) == 'p') {
        if (tn_plugin_load(optarg))
            exit(complain("%s", tn_last_error()));
        if (pass_on_plugin(optarg))
            exit(EXIT_BAD_USE);
    }
    if (option == -1 && optind == count)
        exit(complain("%s was given no command to run; see `tenon %s --help`", self->name,
                      self->name));
    return option;
}

bool names_a_command(int count, char **words)
{
    for (int i = 1; i < count; i++)
        if (strcmp(words[i], "--") == 0)
            return true;
    return false;
}

static volatile sig_atomic_t child;

/* A terminal sends its interrupt to the child as well. */
static void hand_on(int number)
{
    if (child && number != SIGINT)
        kill(child, number);
}

static int spawn(char *const *words, bool output_aside, pid_t *id)
{
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error)
        return error;
    if (output_aside)
        error = posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    if (!error)
        error = posix_spawnp(id, words[0], &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

int run_child(char *const *words, bool output_aside, ending *end)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    enum { SIGNALS = sizeof signals / sizeof *signals };
    struct sigaction earlier[SIGNALS];
    pid_t id = 0;
    int status = 0;
    fflush(stdout);
    int error = spawn(words, output_aside, &id);
    if (error)
        return complain("cannot run %s: %s", words[0], strerror(error));
    child = id;
    for (int i = 0; i < SIGNALS; i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = hand_on, .sa_flags = SA_RESTART},
                  &earlier[i]);
    error = waitpid(id, &status, 0) < 0 ? errno : 0;
    child = 0;
    for (int i = 0; i < SIGNALS; i++)
        sigaction(signals[i], &earlier[i], NULL);
    if (error)
        return complain("cannot wait for %s: %s", words[0], strerror(error));
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    *end = (ending){.status = number ? 128 + number : WEXITSTATUS(status),
                    .interrupted = number == SIGINT || number == SIGTERM || number == SIGHUP};
    if (number)
        snprintf(end->text, sizeof end->text, "was ended by signal %d (%s)", number,
                 strsignal(number));
    else
        snprintf(end->text, sizeof end->text, "exited with status %d", end->status);
    return EXIT_SUCCESS;
}

char *new_scratch_folder(void)
{
    const char *place = getenv("TMPDIR");
    place = place && *place ? place : P_tmpdir;
    char *absolute = realpath(place, NULL), *folder = NULL;
    if (absolute && asprintf(&folder, "%s/tenon-XXXXXX", absolute) < 0)
        folder = NULL;
    if (!folder || !mkdtemp(folder)) {
        complain("cannot make a folder in %s: %s; set TMPDIR", place, strerror(errno));
        free(folder);
        folder = NULL;
    }
    free(absolute);
    return folder;
}

static int remove_entry(const char *path, const struct stat *file, int kind, struct FTW *place)
{
    (void)file, (void)kind, (void)place;
    remove(path);
    return 0;
}

void remove_scratch_folder(char *folder)
{
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(folder);
}
