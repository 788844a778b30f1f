/* The report as one page. It has no script and fetches nothing, and its policy forbids both. */
#include "report.h"

#include <stdlib.h>
#include <string.h>

static const char head[] =
    "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
    "<meta http-equiv=\"Content-Security-Policy\" "
    "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<style>\n"
    ":root { color-scheme: light dark; --ink: #1c2128; --paper: #fff; --faint: #59636e;\n"
    "  --line: #d5dae0; --panel: #f4f6f8; --bad: #c4202b; --good: #17733a; --share: #2f6fd0 }\n"
    "@media (prefers-color-scheme: dark) { :root { --ink: #e6eaef; --paper: #14181d;\n"
    "  --faint: #9aa4b0; --line: #39414b; --panel: #1d232a; --bad: #f2555f; --good: #55c47d;\n"
    "  --share: #4d8ef0 } }\n"
    "body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--paper);\n"
    "  max-width: 78rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }\n"
    "h1 { font-size: 1.6rem; margin-bottom: .3rem } h1.bad { color: var(--bad) }\n"
    "h1.good { color: var(--good) } h2 { margin-top: 2rem } h3 { margin: 0 0 .4rem }\n"
    "p { margin: .4rem 0 } .faint, figcaption, dt { color: var(--faint) }\n"
    "code, pre { font: 13px/1.5 ui-monospace, monospace; white-space: pre-wrap; margin: 0 }\n"
    "article { border: 1px solid var(--line); border-left: 4px solid var(--bad);\n"
    "  border-radius: 4px; padding: .8rem 1rem; margin: 1rem 0 }\n"
    "article ul { margin: .5rem 0; padding-left: 1.2rem; font-weight: 600 }\n"
    "dl { display: grid; grid-template-columns: max-content 1fr; gap: .2rem 1rem; margin: .6rem 0 "
    "}\n"
    "dd, figure { margin: 0 } figcaption { font-size: 13px } details { margin-top: .6rem }\n"
    "svg { max-width: 100%; height: auto; background: var(--panel);\n"
    "  outline: 1px solid var(--line) }\n"
    "rect { fill: var(--share) } rect.wrong { fill: var(--bad) } rect.open { fill: var(--line) }\n"
    "table { border-collapse: collapse; font-size: 13px; width: 100%; white-space: nowrap;\n"
    "  font-variant-numeric: tabular-nums }\n"
    "th, td { border: 1px solid var(--line); padding: .15rem .4rem; text-align: right }\n"
    "thead th { position: sticky; top: 0; background: var(--panel); text-align: center }\n"
    "tbody th, td.words { text-align: left; font-weight: 400 }\n"
    "td.passed { background: color-mix(in srgb, var(--share) var(--used), transparent) }\n"
    "td.failed { background: var(--bad); color: var(--paper); font-weight: 600 }\n"
    "td.skipped { color: var(--faint) } a { color: var(--bad); font-weight: 600 }\n"
    "meter { width: 5rem; margin-left: .4rem; vertical-align: middle }\n"
    "meter::-webkit-meter-optimum-value { background: var(--share) }\n"
    "meter::-moz-meter-bar { background: var(--share) }\n"
    "#only:checked ~ table tr.clean { display: none }\n</style>\n";

static void write_between(FILE *stream, const char *before, const char *text, const char *after)
{
    if (!*text)
        return;
    fputs(before, stream);
    print_escaped(stream, text);
    fputs(after, stream);
}

static void write_summary(FILE *stream, json_t *report)
{
    long long failed = count_at(report, "failed"), passed = count_at(report, "passed");
    const char *emulated = json_is_true(json_object_get(report, "emulated")) ? " (emulated)" : "";
    fputs("<title>Tenon check", stream);
    write_between(stream, " of ", text_at(report, "backend"), emulated);
    fprintf(stream, "</title>\n<h1 class=\"%s\">", failed || !passed ? "bad" : "good");
    if (failed)
        fprintf(stream, "%lld of %lld cases failed", failed, count_at(report, "cases"));
    else
        fputs(passed ? "No case failed" : "Nothing could be checked", stream);
    write_between(stream, " on ", text_at(report, "backend"), emulated);
    fprintf(stream, "</h1>\n<p>%lld passed, %lld failed, %lld skipped; %lld ran on the host.</p>\n",
            passed, failed, count_at(report, "skipped"), count_at(report, "on_host"));
    fputs("<dl>", stream);
    write_between(stream, "<dt>Device<dd>", text_at(report, "backend"), "");
    write_between(stream, ", ", text_at(report, "description"), "");
    write_between(stream, "<dt>Against<dd>", text_at(report, "against"), "");
    write_between(stream, ", ", text_at(report, "against_description"), "");
    write_between(stream, "<dt>Suite<dd>", text_at(report, "suite"), "");
    if (json_object_get(report, "seed"))
        fprintf(stream, ", with seed %lld", count_at(report, "seed"));
    write_between(stream, ", in Tenon ", text_at(report, "tenon"), "");
    fputs("</dl>\n", stream);
}

/* ---- Failures ---- */

static void write_picture_row(FILE *stream, const char *row, size_t y)
{
    for (size_t x = 0, run; row[x]; x += run) {
        run = strspn(row + x, (char[]){row[x], '\0'});
        if (row[x] == '#' || row[x] == '?')
            fprintf(stream, "<rect class=\"%s\"", row[x] == '#' ? "wrong" : "open");
        else
            fprintf(stream, "<rect opacity=\"%.2f\"", 0.12 + 0.06 * (row[x] - '0'));
        fprintf(stream, " x=\"%zu\" y=\"%zu\" width=\"%zu\" height=\"1\"/>", x, y, run);
    }
}

static void write_picture(FILE *stream, json_t *picture)
{
    json_t *rows = json_object_get(picture, "rows");
    size_t height = json_array_size(rows), width = json_string_length(json_array_get(rows, 0));
    if (!width)
        return;
    size_t cell = width > 24 || height > 8 ? 9 : 20;
    fprintf(stream,
            "<figure><svg role=\"img\" aria-label=\"where the wrong elements lie\" "
            "shape-rendering=\"crispEdges\" viewBox=\"0 0 %zu %zu\" width=\"%zu\" height=\"%zu\">",
            width, height, width * cell, height * cell);
    for (size_t y = 0; y < height; y++) {
        const char *row = json_string_value(json_array_get(rows, y));
        write_picture_row(stream, row ? row : "", y);
    }
    fprintf(stream, "</svg><figcaption>Red: the %lld wrong, in the result of shape ",
            count_at(picture, "wrong"));
    print_escaped(stream, text_at(picture, "shape"));
    fputs(". The last axis runs across. A deeper blue uses more of its "
          "bound.</figcaption></figure>\n",
          stream);
}

static void write_values(FILE *stream, json_t *proof)
{
    char *text = NULL;
    size_t size;
    FILE *words = open_memstream(&text, &size);
    if (!words)
        return;
    print_values(words, proof);
    fclose(words);
    write_between(stream, "<pre>", text, "</pre>");
    free(text);
}

static void write_failure(FILE *stream, json_t *failure)
{
    json_t *proof = json_object_get(failure, "proof"), *notes = json_object_get(proof, "diagnosis");
    write_between(stream, "<p>", text_at(failure, "message"), "</p>\n");
    for (size_t i = 0; i < json_array_size(notes); i++)
        write_between(stream, i ? "<li>" : "<ul><li>", text_at(json_array_get(notes, i), "text"),
                      i + 1 < json_array_size(notes) ? "" : "</ul>\n");
    write_picture(stream, json_object_get(proof, "picture"));
    fputs("<dl>", stream);
    write_between(stream, "<dt>In<dd>", text_at(failure, "where"), "");
    write_between(stream,
                  json_is_true(json_object_get(proof, "shrunk")) ? "<dt>Smallest<dd><code>"
                                                                 : "<dt>Saved call<dd><code>",
                  text_at(proof, "call"), "</code>");
    write_values(stream, proof);
    write_between(stream, "<dt>Replay file<dd><code>", text_at(proof, "file"), "</code>");
    write_between(stream, "<dt>No replay file<dd>", text_at(proof, "not_saved"), "");
    write_between(stream, "<dt>Run again<dd><code>", text_at(failure, "repeat"), "</code>");
    fputs("</dl>\n", stream);
}

/* The first, and any with a proof, are shown. The others are folded away. */
static void write_failures_of(FILE *stream, json_t *failures, json_t *op, size_t position)
{
    fprintf(stream, "<article id=\"op%zu\"><h3>", position);
    print_escaped(stream, text_at(op, "name"));
    fprintf(stream, " <span class=\"faint\">%lld failed</span></h3>\n", count_at(op, "failed"));
    for (int folding = 0; folding < 2; folding++) {
        int met = 0, written = 0;
        for (size_t i = 0; i < json_array_size(failures); i++) {
            json_t *failure = json_array_get(failures, i);
            if (strcmp(text_at(failure, "op"), text_at(op, "name")) != 0 ||
                folding != (met++ && !json_object_get(failure, "proof")))
                continue;
            if (folding && !written++)
                fputs("<details><summary>More failures of this op</summary>\n", stream);
            write_failure(stream, failure);
        }
        fputs(written ? "</details>" : "", stream);
    }
    fputs("</article>\n", stream);
}

/* ---- The grid ---- */

/* An object whose keys are the dtypes that were met, in the library's order. */
static json_t *columns_of(json_t *ops)
{
    json_t *met = json_object(), *columns = json_object();
    for (size_t i = 0; i < json_array_size(ops); i++)
        json_object_update_missing(met, json_object_get(json_array_get(ops, i), "dtypes"));
    for (tn_dtype dtype = TN_BOOL; dtype < TN_DTYPE_END; dtype++)
        if (json_object_get(met, tn_dtype_name(dtype)))
            json_object_set_new(columns, tn_dtype_name(dtype), json_null());
    json_object_update_missing(columns, met);
    json_decref(met);
    return columns;
}

static void write_cell(FILE *stream, json_t *tally)
{
    long long failed = count_at(tally, "failed"), passed = count_at(tally, "passed");
    fputs("<td", stream);
    if (tally)
        fprintf(stream, " title=\"%lld passed, %lld failed, %lld skipped\"", passed, failed,
                count_at(tally, "skipped"));
    if (failed)
        fprintf(stream, " class=\"failed\">%lld failed", failed);
    else if (passed)
        fprintf(stream, " class=\"passed\" style=\"--used: %.0f%%\">%.0f%%",
                6 + 40 * worst_of(tally), 100 * worst_of(tally));
    else
        fputs(tally ? " class=\"skipped\">skipped" : ">", stream);
}

static void write_row(FILE *stream, json_t *op, size_t position, json_t *columns)
{
    json_t *routes = json_object_get(op, "ran_by");
    if (count_at(op, "failed"))
        fprintf(stream, "<tr><th scope=\"row\"><a href=\"#op%zu\">", position);
    else
        fputs("<tr class=\"clean\"><th scope=\"row\">", stream);
    print_escaped(stream, text_at(op, "name"));
    fputs(count_at(op, "failed") ? "</a>" : "", stream);
    for (void *at = json_object_iter(columns); at; at = json_object_iter_next(columns, at))
        write_cell(stream,
                   json_object_get(json_object_get(op, "dtypes"), json_object_iter_key(at)));
    fputs("<td>", stream);
    if (count_at(op, "passed"))
        fprintf(stream, "%.0f%%<meter value=\"%.3f\"></meter>", 100 * worst_of(op), worst_of(op));
    fputs("<td class=\"words\">", stream);
    for (size_t i = 0; i < json_array_size(routes); i++)
        write_between(stream, i ? ", " : "", json_string_value(json_array_get(routes, i)), "");
    fputs("\n", stream);
}

static void write_grid(FILE *stream, json_t *ops, bool any_failed)
{
    json_t *columns = columns_of(ops);
    fputs("<h2>Ops by dtype</h2>\n<p class=\"faint\">A cell gives the largest error as a share of "
          "its bound. 100% is right: rounding to a half type uses all of it. 0% is exact.</p>\n",
          stream);
    if (any_failed)
        fputs("<input type=\"checkbox\" id=\"only\"> <label for=\"only\">Only ops that failed"
              "</label>\n",
              stream);
    fputs("<table><thead><tr><th>op", stream);
    for (void *at = json_object_iter(columns); at; at = json_object_iter_next(columns, at))
        write_between(stream, "<th>", json_object_iter_key(at), "");
    fputs("<th>worst that passed<th>ran by</thead>\n<tbody>\n", stream);
    for (size_t i = 0; i < json_array_size(ops); i++)
        write_row(stream, json_array_get(ops, i), i, columns);
    fputs("</tbody></table>\n", stream);
    json_decref(columns);
}

void write_html(FILE *stream, json_t *report)
{
    json_t *ops = json_object_get(report, "ops");
    fputs(head, stream);
    write_summary(stream, report);
    fputs(count_at(report, "failed") ? "<h2>Failures</h2>\n" : "", stream);
    for (size_t i = 0; i < json_array_size(ops); i++)
        if (count_at(json_array_get(ops, i), "failed"))
            write_failures_of(stream, json_object_get(report, "failures"), json_array_get(ops, i),
                              i);
    write_grid(stream, ops, count_at(report, "failed") > 0);
    fputs("</html>\n", stream);
}
