/* The report on a terminal. Texts from plugins and files go through print_text. */
#include "report.h"
#include "tensors.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NAME_WIDTH = 26 };

static void print_marked(FILE *stream, const char *word, bool good)
{
    const char *no_colour = getenv("NO_COLOR");
    int descriptor = fileno(stream);
    if (descriptor >= 0 && isatty(descriptor) && !(no_colour && *no_colour))
        fprintf(stream, "\033[1;%dm%s\033[0m", good ? 32 : 31, word);
    else
        fputs(word, stream);
}

static void print_line(FILE *stream, const char *start, const char *text)
{
    if (!*text)
        return;
    fputs(start, stream);
    print_text(stream, text);
    fputs("\n", stream);
}

void print_quoted(FILE *stream, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,:/@%";
    bool bare = *word && !word[strspn(word, plain)];
    fputs(bare ? "" : "'", stream);
    for (; *word; word++) {
        if (*word == '\'')
            fputs("'\\''", stream);
        else
            putc(*word, stream);
    }
    fputs(bare ? "" : "'", stream);
}

void print_plugin_options(FILE *stream, int count, char **words)
{
    for (int i = 1; i < count; i++) {
        bool apart = strcmp(words[i], "--plugin") == 0 && i + 1 < count;
        if (!apart && strncmp(words[i], "--plugin=", strlen("--plugin=")) != 0)
            continue;
        fputs(apart ? " --plugin " : " ", stream);
        print_quoted(stream, words[i + apart]);
    }
}

void print_op_heading(FILE *stream)
{
    fprintf(stream, "%-*s %6s %6s %7s %6s  %s\n", NAME_WIDTH, "op", "passed", "failed", "skipped",
            "worst", "ran by");
}

void print_op(FILE *stream, json_t *op)
{
    const char *name = text_at(op, "name");
    json_t *routes = json_object_get(op, "ran_by");
    print_text(stream, name);
    fprintf(stream, "%*s %6lld %6lld %7lld %5.0f%% ",
            strlen(name) < NAME_WIDTH ? NAME_WIDTH - (int)strlen(name) : 0, "",
            count_at(op, "passed"), count_at(op, "failed"), count_at(op, "skipped"),
            100 * worst_of(op));
    for (size_t i = 0; i < json_array_size(routes); i++)
        fprintf(stream, "%s %s", i ? "," : "", json_string_value(json_array_get(routes, i)));
    fputs("\n", stream);
}

void print_values(FILE *stream, json_t *proof)
{
    json_t *inputs = json_object_get(proof, "values");
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        json_t *values = json_array_get(inputs, i);
        for (size_t k = 0; k < json_array_size(values); k++) {
            const char *value = json_string_value(json_array_get(values, k));
            if (k == 0)
                fprintf(stream, "    input %zu:", i);
            fputs(k ? ", " : " ", stream);
            print_text(stream, value ? value : "");
        }
        fputs(json_array_size(values) ? "\n" : "", stream);
    }
}

void print_diagnosis(FILE *stream, json_t *proof)
{
    json_t *notes = json_object_get(proof, "diagnosis");
    for (size_t i = 0; i < json_array_size(notes); i++)
        print_line(stream, "  Diagnosis: ", text_at(json_array_get(notes, i), "text"));
}

void print_picture(FILE *stream, json_t *picture)
{
    json_t *rows = json_object_get(picture, "rows");
    if (json_array_size(rows))
        fputs("  Where (# is wrong; a digit is tenths of the bound):\n", stream);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const char *row = json_string_value(json_array_get(rows, i));
        print_line(stream, "    ", row ? row : "");
    }
}

void print_proof(FILE *stream, json_t *proof)
{
    print_diagnosis(stream, proof);
    print_line(stream,
               json_is_true(json_object_get(proof, "shrunk")) ? "  Smallest: " : "  Saved call: ",
               text_at(proof, "call"));
    print_values(stream, proof);
    print_line(stream, "  Replay file: ", text_at(proof, "file"));
    print_line(stream, "  No replay file: ", text_at(proof, "not_saved"));
}

void print_failure(FILE *stream, json_t *failure)
{
    print_marked(stream, "FAILED", false);
    fputs(" ", stream);
    print_text(stream, text_at(failure, "message"));
    fputs("\n", stream);
    print_line(stream, "  In: ", text_at(failure, "where"));
    print_proof(stream, json_object_get(failure, "proof"));
    print_line(stream, "  To run the case again:\n  ", text_at(failure, "repeat"));
}

void print_totals(FILE *stream, json_t *report)
{
    char failed[32];
    snprintf(failed, sizeof failed, "%lld failed", count_at(report, "failed"));
    fprintf(stream, "\n%lld cases on ", count_at(report, "cases"));
    print_text(stream, text_at(report, "backend"));
    fprintf(stream, "%s: %lld passed, ",
            json_is_true(json_object_get(report, "emulated")) ? " (emulated)" : "",
            count_at(report, "passed"));
    print_marked(stream, failed, count_at(report, "failed") == 0);
    fprintf(stream, ", %lld skipped; %lld ran on the host\n", count_at(report, "skipped"),
            count_at(report, "on_host"));
}
