/* The report of a check: one JSON object, from which the other forms are written.
 * docs/commands.md lists its keys. */
#ifndef TENON_REPORT_H
#define TENON_REPORT_H

#include "command.h"

#include <stdio.h>

/* `suite` is also "live", for a program's own calls. The caller may add keys, and frees it. */
json_t *report_new(const char *suite, const tn_check_sides *sides);

/* Cases of one op in one dtype. */
typedef struct report_row {
    const char *op, *dtype;
    int64_t verdicts[TN_VERDICT_SKIPPED + 1];
    tn_route route;
    double worst; /* among those that passed */
} report_row;

void report_count(json_t *report, const report_row *row);

/* Lists a failure, which report_count has counted, and takes it over. It has "op", "dtype" and
 * "message". It may have "proof", what the library says of the replay file; "where", which places
 * it in words; and "repeat", a command. Only an op's first few are listed. Gives how many the op
 * has now had. */
int report_failure(json_t *report, json_t *failure);

/* Writes report.json, junit.xml and report.html, making the folder if need be. Gives 0, or else
 * complains. */
int write_reports(json_t *report, const char *folder);

/* Makes a folder and those above it. Gives 0, or else complains. */
int make_folder(const char *folder);

/* ---- report_text.c ---- */

void print_op_heading(FILE *stream);
void print_op(FILE *stream, json_t *op); /* one of "ops" */
void print_failure(FILE *stream, json_t *failure);
void print_proof(FILE *stream, json_t *proof);
void print_diagnosis(FILE *stream, json_t *proof);
void print_values(FILE *stream, json_t *proof);
void print_picture(FILE *stream, json_t *picture);
void print_totals(FILE *stream, json_t *report);

/* Each --plugin option among `words`, after a blank, for a command that repeats a failure. */
void print_plugin_options(FILE *stream, int count, char **words);

/* A word as a shell reads it back. */
void print_quoted(FILE *stream, const char *word);

/* ---- report_junit.c and report_html.c ---- */

void write_junit(FILE *stream, json_t *report);
void write_html(FILE *stream, json_t *report);

/* Text for XML or HTML, in an element or a quoted attribute. */
void print_escaped(FILE *stream, const char *text);

/* The value of a key; "" or 0 if there is none of that type. */
const char *text_at(json_t *object, const char *key);
long long count_at(json_t *object, const char *key);
void add_count(json_t *object, const char *key, int64_t count);
double worst_of(json_t *tally);

#endif
