/* Gathers the report of a check, and writes its files. */
#include "report.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { FAILURES_LISTED_AN_OP = 20 };

const char *text_at(json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

long long count_at(json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

double worst_of(json_t *tally)
{
    return json_number_value(json_object_get(tally, "worst_share_of_bound"));
}

json_t *report_new(const char *suite, const tn_check_sides *sides)
{
    return json_pack("{so so sb so so ss ss si si si si si s[] s[]}", "backend",
                     json_text(sides->device), "description", json_text(sides->description),
                     "emulated", sides->emulated, "against", json_text(sides->against),
                     "against_description", json_text(sides->against_description), "suite", suite,
                     "tenon", tn_version(), "cases", 0, "passed", 0, "failed", 0, "skipped", 0,
                     "on_host", 0, "ops", "failures");
}

void add_count(json_t *object, const char *key, int64_t count)
{
    json_object_set_new(object, key, json_integer(count_at(object, key) + count));
}

static void add_verdicts(json_t *tally, const report_row *row)
{
    add_count(tally, "passed", row->verdicts[TN_VERDICT_PASSED]);
    add_count(tally, "failed", row->verdicts[TN_VERDICT_FAILED]);
    add_count(tally, "skipped", row->verdicts[TN_VERDICT_SKIPPED]);
    double worst = row->verdicts[TN_VERDICT_PASSED] ? fmin(row->worst, 1) : 0;
    json_object_set_new(tally, "worst_share_of_bound", json_real(fmax(worst_of(tally), worst)));
}

static json_t *op_named(json_t *report, const char *op)
{
    json_t *ops = json_object_get(report, "ops"), *name = json_text(op);
    for (size_t i = json_array_size(ops); i-- > 0;) {
        if (json_equal(json_object_get(json_array_get(ops, i), "name"), name)) {
            json_decref(name);
            return json_array_get(ops, i);
        }
    }
    json_array_append_new(ops, json_pack("{so si si si sf s[] s{}}", "name", name, "passed", 0,
                                         "failed", 0, "skipped", 0, "worst_share_of_bound", 0.0,
                                         "ran_by", "dtypes"));
    return json_array_get(ops, json_array_size(ops) - 1);
}

/* The list is kept in the order of the enum. */
static void add_route(json_t *list, tn_route route)
{
    static const char *const routes[] = {"lowering", "named kernel", "host"};
    size_t at = 0;
    for (size_t other = 0; other < sizeof routes / sizeof *routes; other++) {
        const char *listed = json_string_value(json_array_get(list, at));
        if (listed && strcmp(listed, routes[other]) == 0)
            at++;
        else if (other == route)
            json_array_insert_new(list, at++, json_string(routes[other]));
    }
}

void report_count(json_t *report, const report_row *row)
{
    int64_t cases = 0;
    for (int verdict = 0; verdict <= TN_VERDICT_SKIPPED; verdict++)
        cases += row->verdicts[verdict];
    add_verdicts(report, row);
    add_count(report, "cases", cases);
    add_count(report, "on_host", row->route == TN_ROUTE_HOST ? cases : 0);
    json_t *op = op_named(report, row->op), *dtypes = json_object_get(op, "dtypes");
    const char *dtype = row->dtype && *row->dtype ? row->dtype : "any";
    add_verdicts(op, row);
    add_route(json_object_get(op, "ran_by"), row->route);
    if (!json_object_get(dtypes, dtype))
        json_object_set_new(dtypes, dtype, json_object());
    add_verdicts(json_object_get(dtypes, dtype), row);
}

int report_failure(json_t *report, json_t *failure)
{
    json_t *op = op_named(report, text_at(failure, "op"));
    add_count(op, "failures_met", 1);
    long long met = count_at(op, "failures_met");
    if (met <= FAILURES_LISTED_AN_OP || json_object_get(failure, "proof"))
        json_array_append(json_object_get(report, "failures"), failure);
    json_decref(failure);
    return met < INT_MAX ? (int)met : INT_MAX;
}

int make_folder(const char *folder)
{
    char path[PATH_MAX];
    struct stat facts;
    if (!*folder || snprintf(path, sizeof path, "%s/", folder) >= (int)sizeof path)
        return complain("the name of the folder is %s", *folder ? "too long" : "empty");
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(path, 0777) && errno != EEXIST)
            return complain("cannot make the folder %s: %s", path, strerror(errno));
        *slash = '/';
    }
    return stat(path, &facts) ? complain("%s: %s", folder, strerror(errno)) : 0;
}

static void write_json(FILE *stream, json_t *report)
{
    json_dumpf(report, stream, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
    fputs("\n", stream);
}

int write_reports(json_t *report, const char *folder)
{
    static const struct {
        const char *name;
        void (*write)(FILE *stream, json_t *report);
    } forms[] = {
        {"report.json", write_json}, {"junit.xml", write_junit}, {"report.html", write_html}};
    int status = make_folder(folder);
    for (size_t i = 0; !status && i < sizeof forms / sizeof *forms; i++) {
        char path[PATH_MAX + 16];
        snprintf(path, sizeof path, "%s/%s", folder, forms[i].name);
        FILE *stream = fopen(path, "w");
        if (stream)
            forms[i].write(stream, report);
        bool failed = !stream || ferror(stream);
        if ((stream && fclose(stream)) || failed)
            status = complain("cannot write %s: %s", path, strerror(errno));
    }
    return status;
}
