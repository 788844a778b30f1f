/* Writes the man page, out of each subcommand's help. */
#include "command.h"

#include <ctype.h>
#include <string.h>

static const char head[] =
    ".SH NAME\ntenon \\- run, inspect and check tensor ops on any backend\n"
    ".SH SYNOPSIS\n.B tenon\n.I COMMAND\n.RI [ OPTION ]...\n"
    ".SH DESCRIPTION\n"
    "Tenon is a tensor and autograd runtime whose devices and extra ops are plugins.\n"
    "Results go to standard output, and the cause of a failure to standard error.\n";

static const char tail[] =
    ".SH ENVIRONMENT\n"
    ".TP\n.B TENON_BACKEND\nThe device: cpu, ref, cuda, cuda:1, a list such as cuda,cpu, or auto.\n"
    ".TP\n.B TENON_CHECK\nA backend to check every op against.\n"
    ".TP\n.B TENON_PLUGIN_PATH\nFolders, split by colons, whose plugins are all loaded.\n"
    ".TP\n.B TENON_THREADS\nHow many threads the cpu backend uses.\n"
    ".TP\n.B TENON_PROFILE\n1 for a profile at exit, or a .json file for a trace as well.\n"
    ".TP\n.B TENON_LOG\noff, error, warn, info or debug.\n"
    ".SH EXIT STATUS\n"
    ".TP\n.B 0\nAll is well.\n"
    ".TP\n.B 1\nA check or a diff found a difference.\n"
    ".TP\n.B 2\nBad usage, bad input or no such backend.\n"
    ".SH SEE ALSO\nThe manual in\n.I share/doc/tenon\nunder the folder that\n"
    ".B tenon \\-\\-prefix\nprints.\n";

/* Prints `request` as it is, and then the text as one line in which nothing is markup. */
static void print_line(const char *request, const char *text, const char *end)
{
    printf("%s\\&", request);
    for (text += strspn(text, " "); text < end; text++) {
        const char *escape = *text == '-'    ? "\\-"
                             : *text == '\\' ? "\\e"
                             : *text == '`'  ? "\\(ga"
                             : *text == '"'  ? "\\(dq"
                                             : NULL;
        escape ? fputs(escape, stdout) : putchar(*text);
    }
    putchar('\n');
}

/* An option and its value end at two blanks or, in a full column, before a lower-case word. */
static void print_option(const char *line, const char *end)
{
    const char *gap = memmem(line + 2, (size_t)(end - line - 2), "  ", 2);
    for (const char *at = line + 2; !gap; at++)
        if (at == end || (at[0] == ' ' && islower((unsigned char)at[1])))
            gap = at;
    print_line(".TP\n.B ", line, gap);
    print_line("", gap, end);
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static void print_command(const command *each)
{
    printf(".SS %s\n", each->name);
    const char *before = "", *usage_end = strstr(each->help, "\n\n");
    for (const char *line = each->help; *line;) {
        const char *end = strchrnul(line, '\n');
        if (line < usage_end)
            print_line(line == each->help ? ".B " : ".br\n.B ", line + strlen("usage:"), end);
        else if (starts_with(line, "  -"))
            print_option(line, end);
        else if (starts_with(line, "Example: "))
            print_line(".PP\nExample:\n.I ", line + strlen("Example: "), end);
        else if (line != end)
            print_line(before, line, end);
        before = line == end ? ".PP\n" : "";
        line = end + (*end != '\0');
    }
}

void print_manual(void)
{
    printf(".TH TENON 1 \"\" \"Tenon %s\"\n.nh\n.ad l\n%s", tn_version(), head);
    for (int i = 0; commands[i]; i++) {
        printf(".TP\n.B %s\n", commands[i]->name);
        print_line("", commands[i]->summary, strchr(commands[i]->summary, '\0'));
    }
    puts(".SH OPTIONS");
    for (const main_option *each = main_options; each->name; each++) {
        print_line(".TP\n.B ", each->name, strchr(each->name, '\0'));
        print_line("", each->summary, strchr(each->summary, '\0'));
    }
    puts(".SH COMMANDS");
    for (int i = 0; commands[i]; i++)
        print_command(commands[i]);
    fputs(tail, stdout);
}
