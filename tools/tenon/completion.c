/* tenon completion. A shell asks the command itself, which reads its own help and the registry. */
#include "command.h"

#include <tenon/op.h>

#include <stdlib.h>
#include <string.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyz"

/* Where there is no answer, each shell offers files. */
static const struct shell {
    const char *name, *script;
} shells[] = {
    {"bash", "_tenon() {\n"
             "    mapfile -t COMPREPLY < <(\"${1/#\\~/$HOME}\" completion -- \\\n"
             "        \"${COMP_WORDS[@]:1:COMP_CWORD}\" 2>/dev/null)\n"
             "}\n"
             "complete -o bashdefault -o default -F _tenon tenon\n"},
    {"zsh",
     "#compdef tenon\n"
     "_tenon() {\n"
     "    local -a found\n"
     "    found=(${(f)\"$(${~words[1]} completion -- \"${(@)words[2,CURRENT]}\" "
     "2>/dev/null)\"})\n"
     "    if (($#found)); then compadd -a found; else _files; fi\n"
     "}\n"
     "if [[ $funcstack[1] == _tenon ]]; then _tenon \"$@\"; else compdef _tenon tenon; fi\n"},
    {"fish", "function __tenon_words\n"
             "    set -l words (commandline -opc)\n"
             "    set -l current (commandline -ct)\n"
             "    tenon completion -- $words[2..] \"$current\" 2>/dev/null\n"
             "end\n"
             "complete -c tenon -n '__tenon_words | string length -q' -f -a '(__tenon_words)'\n"},
};

/* The unfinished word. */
static const char *typed;

static void offer_part(const char *word, size_t length)
{
    if (length && strlen(typed) <= length && strncmp(word, typed, strlen(typed)) == 0)
        printf("%.*s\n", (int)length, word);
}

static void offer(const char *word)
{
    offer_part(word, strlen(word));
}

/* Help writes a word that is meant literally in lower case, and splits a choice by bars. */
static void offer_what_follows(const char *help, const char *end, const char *lead,
                               const char *word)
{
    char before[128];
    snprintf(before, sizeof before, "%s%s ", lead, word);
    for (const char *at = help; (at = strstr(at, before)) && at < end;) {
        at += strlen(before);
        do {
            offer_part(at, strspn(at, LETTERS));
            at += strspn(at, LETTERS);
        } while (*at == '|' && *++at);
    }
}

/* Those in the usage, which is the first paragraph, and in the lists of options. */
static void offer_options(const char *help)
{
    const char *usage_end = strstr(help, "\n\n"), *line = help;
    for (const char *at = help; *at; at++) {
        if (*at == '\n')
            line = at + 1;
        if (strncmp(at, "--", 2) == 0 && strspn(at + 2, LETTERS) &&
            (at < usage_end || strncmp(line, "  -", 3) == 0))
            offer_part(at, strspn(at, LETTERS "-"));
    }
    offer("--help");
}

static void offer_ops(void)
{
    for (int i = 0; tn_op_at(i); i++)
        offer(tn_op_definition(tn_op_at(i))->name);
}

static void offer_attributes(const char *op_name, const char *previous)
{
    const tn_op *op;
    if (tn_op_find(op_name, &op))
        return;
    const tn_op_def *def = tn_op_definition(op);
    for (int i = 0; i < def->attribute_count; i++) {
        char option[128];
        snprintf(option, sizeof option, "--%s", def->attributes[i].name);
        const char *const *choice = def->attributes[i].choices;
        if (typed[0] == '-')
            offer(option);
        while (choice && *choice && strcmp(previous, option) == 0)
            offer(*choice++);
    }
}

static bool takes(const command *chosen, const char *option, const char *value)
{
    char text[128];
    snprintf(text, sizeof text, "\n  %s %s ", option, value);
    return strstr(chosen->help, text) != NULL;
}

/* `words` are the finished ones, from the subcommand on. */
static void offer_for(const command *chosen, int count, char **words)
{
    const char *help = chosen->help, *previous = words[count - 1];
    for (int i = 1; i < count; i++)
        if (strcmp(words[i], "--") == 0)
            return;
    if (chosen == &eval_command && count > 1)
        offer_attributes(words[1], previous);
    if (typed[0] == '-')
        offer_options(help);
    else if (count == 1 ? chosen == &eval_command || chosen == &ops_command
                        : strcmp(previous, "--op") == 0)
        offer_ops();
    else if (count == 1)
        offer_what_follows(help, strstr(help, "\n\n"), "tenon ", previous);
    else if (takes(chosen, previous, "B"))
        for (int i = 0; tn_backend_at(i); i++)
            offer(tn_backend_at(i));
    else if (previous[0] == '-')
        offer_what_follows(help, strchr(help, '\0'), "\n  ", previous);
}

static void complete(int count, char **words)
{
    typed = count ? words[count - 1] : "";
    for (int i = 0; commands[i]; i++) {
        if (count <= 1)
            offer(commands[i]->name);
        else if (strcmp(words[0], commands[i]->name) == 0)
            offer_for(commands[i], count - 1, words);
    }
    for (int i = 0; count <= 1 && typed[0] == '-' && main_options[i].name; i++)
        offer(main_options[i].name);
}

static int run(int count, char **words)
{
    static const struct option options[] = {COMMON_OPTIONS};
    next_option(&completion_command, count, words, options, true);
    if (strcmp(words[optind - 1], "--") == 0) {
        complete(count - optind, words + optind);
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; optind == count - 1 && i < sizeof shells / sizeof *shells; i++) {
        if (strcmp(words[optind], shells[i].name) == 0) {
            fputs(shells[i].script, stdout);
            return EXIT_SUCCESS;
        }
    }
    return complain("completion takes one shell: bash, zsh or fish");
}

const command completion_command = {
    "completion", "prints the script by which a shell completes this command",
    "usage: tenon completion bash|zsh|fish\n"
    "       tenon completion [--plugin FILE]... -- WORD...\n\n"
    "The script completes commands, options, backends, ops and their attributes. It calls the\n"
    "second form, which lists what the last word may become.\n\n"
    "Example: source <(tenon completion bash)\n",
    run};
