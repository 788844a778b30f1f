/* The report as JUnit XML: a test case for each op and dtype. */
#include "report.h"

#include <stdlib.h>
#include <string.h>

/* The text is UTF-8. XML has no way to write most control characters, U+FFFE or U+FFFF. */
void print_escaped(FILE *stream, const char *text)
{
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        bool no_character = at[0] == 0xef && at[1] == 0xbf && (at[2] | 1) == 0xbf;
        if (strchr("&<>\"'", *at))
            fprintf(stream, "&#%d;", *at);
        else if (no_character || (*at < ' ' && *at != '\n' && *at != '\t'))
            fputs("&#xfffd;", stream);
        else
            putc(*at, stream);
        at += no_character ? 2 : 0;
    }
}

static bool belongs_to(json_t *failure, const char *op, const char *dtype)
{
    const char *own = text_at(failure, "dtype");
    return strcmp(text_at(failure, "op"), op) == 0 && strcmp(*own ? own : "any", dtype) == 0;
}

static void write_failure(FILE *stream, json_t *report, const char *op, const char *dtype,
                          json_t *tally)
{
    json_t *failures = json_object_get(report, "failures");
    const char *message = NULL;
    char *details = NULL;
    size_t size;
    FILE *words = open_memstream(&details, &size);
    for (size_t i = 0; words && i < json_array_size(failures); i++) {
        json_t *failure = json_array_get(failures, i);
        if (!belongs_to(failure, op, dtype))
            continue;
        message = message ? message : text_at(failure, "message");
        print_failure(words, failure);
    }
    if (words)
        fclose(words);
    fprintf(stream, "<failure message=\"%lld failed%s", count_at(tally, "failed"),
            message ? ": " : "");
    print_escaped(stream, message ? message : "");
    fputs("\">", stream);
    print_escaped(stream, details ? details : "");
    fputs("</failure>", stream);
    free(details);
}

static tn_verdict verdict_of(json_t *tally)
{
    return count_at(tally, "failed")   ? TN_VERDICT_FAILED
           : count_at(tally, "passed") ? TN_VERDICT_PASSED
                                       : TN_VERDICT_SKIPPED;
}

static void write_op(FILE *stream, json_t *report, json_t *op)
{
    json_t *dtypes = json_object_get(op, "dtypes");
    for (void *at = json_object_iter(dtypes); at; at = json_object_iter_next(dtypes, at)) {
        json_t *tally = json_object_iter_value(at);
        fputs("    <testcase classname=\"", stream);
        print_escaped(stream, text_at(op, "name"));
        fputs("\" name=\"", stream);
        print_escaped(stream, json_object_iter_key(at));
        fputs("\">", stream);
        if (verdict_of(tally) == TN_VERDICT_FAILED)
            write_failure(stream, report, text_at(op, "name"), json_object_iter_key(at), tally);
        else if (verdict_of(tally) == TN_VERDICT_SKIPPED)
            fputs("<skipped/>", stream);
        fputs("</testcase>\n", stream);
    }
}

void write_junit(FILE *stream, json_t *report)
{
    json_t *ops = json_object_get(report, "ops");
    bool idle = !count_at(report, "passed") && !count_at(report, "failed");
    int verdicts[TN_VERDICT_SKIPPED + 1] = {[TN_VERDICT_FAILED] = idle}, tests = idle;
    for (size_t i = 0; i < json_array_size(ops); i++) {
        json_t *dtypes = json_object_get(json_array_get(ops, i), "dtypes");
        for (void *at = json_object_iter(dtypes); at;
             at = json_object_iter_next(dtypes, at), tests++)
            verdicts[verdict_of(json_object_iter_value(at))]++;
    }
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n  <testsuite name=\"tenon ",
          stream);
    print_escaped(stream, text_at(report, "suite"));
    fputs(" on ", stream);
    print_escaped(stream, text_at(report, "backend"));
    fprintf(stream,
            "%s\" tests=\"%d\" failures=\"%d\" errors=\"0\" skipped=\"%d\" time=\"%.3f\">\n",
            json_is_true(json_object_get(report, "emulated")) ? " (emulated)" : "", tests,
            verdicts[TN_VERDICT_FAILED], verdicts[TN_VERDICT_SKIPPED],
            json_number_value(json_object_get(report, "seconds")));
    for (size_t i = 0; i < json_array_size(ops); i++)
        write_op(stream, report, json_array_get(ops, i));
    if (idle)
        fputs("    <testcase classname=\"tenon\" name=\"the run\">"
              "<failure message=\"nothing could be checked\"/></testcase>\n",
              stream);
    fputs("  </testsuite>\n</testsuites>\n", stream);
}
