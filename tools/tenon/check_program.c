/* tenon check -- COMMAND: runs a program under the live check, and gathers what its processes saw.
 */
#include "child.h"
#include "report.h"
#include "tensors.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

typedef struct request {
    const char *backend, *against, *out;
    char *ops; /* each --op, joined by commas */
    bool as_json;
    char **words;
} request;

/* ---- From the processes' own reports to one ---- */

static int is_report(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/* In the order in which they started. NULL after a complaint. */
static json_t *load_processes(const char *folder)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_report, alphasort);
    if (count < 0) {
        complain("cannot read %s: %s", folder, strerror(errno));
        return NULL;
    }
    json_t *processes = json_array();
    for (int i = 0; i < count; i++) {
        char path[PATH_MAX];
        json_error_t error;
        snprintf(path, sizeof path, "%s/%s", folder, entries[i]->d_name);
        if (processes && json_array_append_new(processes, json_load_file(path, 0, &error))) {
            complain("cannot read the report %s: %s", path, error.text);
            json_decref(processes);
            processes = NULL;
        }
        free(entries[i]);
    }
    free(entries);
    return processes;
}

static tn_check_sides sides_of(json_t *processes, tn_device *against)
{
    tn_check_sides sides = {"no device", "", tn_device_name(against),
                            tn_device_description(against), false};
    size_t i;
    json_t *process;
    json_array_foreach(processes, i, process)
    {
        json_t *device = json_object_get(process, "backend");
        if (!json_is_object(device))
            continue;
        sides.device = text_at(device, "name");
        sides.description = text_at(device, "description");
        sides.emulated = json_is_true(json_object_get(device, "emulated"));
    }
    return sides;
}

static void gather_op(json_t *report, json_t *op)
{
    size_t i;
    json_t *cell;
    json_array_foreach(json_object_get(op, "counts"), i, cell) report_count(
        report, &(report_row){
                    text_at(op, "name"),
                    text_at(cell, "dtype"),
                    {count_at(cell, "passed"), count_at(cell, "failed"), count_at(cell, "skipped")},
                    (tn_route)(count_at(cell, "route") % (TN_ROUTE_HOST + 1)),
                    json_number_value(json_object_get(cell, "worst"))});
    add_count(json_object_get(report, "calls"), text_at(op, "name"), count_at(op, "calls"));
    add_count(report, "reruns", count_at(op, "reruns"));
}

static void gather_process(json_t *report, json_t *process)
{
    size_t i;
    json_t *item;
    json_array_foreach(json_object_get(process, "ops"), i, item) gather_op(report, item);
    json_array_foreach(json_object_get(process, "events"), i, item)
    {
        if (json_is_true(json_object_get(item, "fails")))
            report_failure(report, json_incref(item));
        else
            json_array_append(json_object_get(report, "notes"), item);
    }
    add_count(report, "calls_on_against", count_at(process, "calls_on_against"));
    add_count(report, "processes", 1);
    add_count(report, "processes_cut_short", !json_is_true(json_object_get(process, "complete")));
}

static json_t *gather(json_t *processes, const request *r, tn_device *against, const ending *end)
{
    tn_check_sides sides = sides_of(processes, against);
    json_t *report = report_new("live", &sides), *words = json_array(), *process;
    for (char **word = r->words; *word; word++)
        json_array_append_new(words, json_text(*word));
    json_object_update_new(
        report, json_pack("{so si si si si s{} s[]}", "command", words, "exit_status", end->status,
                          "processes", 0, "processes_cut_short", 0, "reruns", 0, "calls", "notes"));
    size_t i;
    json_array_foreach(processes, i, process) gather_process(report, process);
    return report;
}

/* ---- Telling ---- */

static void print_report(json_t *report)
{
    size_t i;
    json_t *item, *ops = json_object_get(report, "ops");
    putchar('\n');
    json_array_foreach(json_object_get(report, "failures"), i, item) print_failure(stdout, item);
    json_array_foreach(json_object_get(report, "notes"), i, item)
    {
        fputs("NOTE ", stdout);
        print_text(stdout, text_at(item, "message"));
        putchar('\n');
    }
    if (json_array_size(ops))
        print_op_heading(stdout);
    json_array_foreach(ops, i, item) print_op(stdout, item);
    print_totals(stdout, report);
    if (count_at(report, "reruns"))
        printf("%lld more were run on exact or tight data.\n", count_at(report, "reruns"));
    if (count_at(report, "processes_cut_short"))
        puts("A process ended abruptly, so the counts lack its last calls.");
}

static void say_why_nothing(json_t *report, const request *r)
{
    json_t *calls = json_object_get(report, "calls");
    if (count_at(report, "calls_on_against")) {
        complain("nothing was checked: the program ran on %s itself; choose another with --backend",
                 text_at(report, "against"));
    } else if (!json_object_size(calls)) {
        complain("nothing was checked: the command called no op of Tenon's");
    } else if (r->ops && !count_at(report, "skipped")) {
        fprintf(stderr,
                "tenon: nothing was checked: no call that computes matches --op %s; there were",
                r->ops);
        const char *name, *comma = "";
        json_t *count;
        json_object_foreach(calls, name, count)
        {
            fprintf(stderr, "%s %s", comma, name);
            comma = ",";
        }
        fputc('\n', stderr);
    } else {
        complain("nothing was checked: no call had a bound that says anything");
    }
}

static int tell(json_t *report, const request *r, const ending *end)
{
    bool diverged = count_at(report, "failed"), checked = count_at(report, "passed");
    if (r->as_json)
        print_json(json_incref(report));
    else if (count_at(report, "cases"))
        print_report(report);
    fflush(stdout);
    if (end->status)
        complain("the command %s", end->text);
    if (!diverged && !checked)
        say_why_nothing(report, r);
    int written = r->out ? write_reports(report, r->out) : EXIT_SUCCESS;
    return diverged || !checked ? EXIT_DIFFERENT : end->status ? EXIT_BAD_USE : written;
}

/* ---- Running ---- */

static int pass_on_out(const char *folder)
{
    if (make_folder(folder))
        return EXIT_BAD_USE;
    char *path = realpath(folder, NULL); /* the program may change its directory */
    int status = path ? pass_on("TENON_CHECK_OUT", path)
                      : complain("cannot use %s: %s", folder, strerror(errno));
    free(path);
    return status;
}

static int check(const request *r, const char *scratch)
{
    tn_device *device = NULL, *against;
    const char *choice = r->against ? r->against : tn_setting("TENON_CHECK");
    if ((r->backend && tn_device_find(r->backend, &device)) ||
        tn_device_find(choice ? choice : "ref", &against))
        return complain("%s", tn_last_error());
    const char *backend = r->backend ? r->backend : tn_setting("TENON_BACKEND");
    if (!choice && backend && (device || tn_device_find(backend, &device) == TN_OK) &&
        device == against)
        return complain("%s would be checked against itself; give --against if that is meant",
                        tn_device_name(against));
    ending end;
    if ((r->backend && pass_on("TENON_BACKEND", r->backend)) || (r->out && pass_on_out(r->out)) ||
        (r->ops && pass_on("TENON_CHECK_OP", r->ops)) ||
        pass_on("TENON_CHECK", tn_device_name(against)) ||
        pass_on("TENON_CHECK_REPORTS", scratch) || run_child(r->words, r->as_json, &end))
        return EXIT_BAD_USE;
    json_t *processes = load_processes(scratch);
    if (!processes)
        return EXIT_BAD_USE;
    json_t *report = gather(processes, r, against, &end);
    int status = tell(report, r, &end);
    json_decref(report);
    json_decref(processes);
    return status;
}

static int add_op(request *r)
{
    char *ops;
    if (asprintf(&ops, "%s%s%s", r->ops ? r->ops : "", r->ops ? "," : "", optarg) < 0)
        return complain("out of memory");
    free(r->ops);
    r->ops = ops;
    return optarg[strspn(optarg, ", \t")] ? EXIT_SUCCESS : complain("--op needs the name of an op");
}

static int pass_on_sample(void)
{
    char text[24];
    uint64_t sample = whole_number("--sample", INT64_MAX);
    snprintf(text, sizeof text, "%llu", (unsigned long long)sample);
    return sample ? pass_on("TENON_CHECK_SAMPLE", text)
                  : complain("--sample N checks one call in N, so N is at least 1");
}

static int take_option(request *r, int option)
{
    /* clang-format off */
    switch (option) {
    case 'b': r->backend = optarg; break;
    case 'a': r->against = optarg; break;
    case 'd': r->out = optarg; break;
    case 'o': return add_op(r);
    case 's': return pass_on_sample();
    case 'k': return pass_on("TENON_CHECK_KEEP_GOING", "1");
    case 'n': return pass_on("TENON_CHECK_NAN", "1");
    case 'r': return pass_on("TENON_CHECK_RERUN", "1");
    default: r->as_json = true;
    }
    /* clang-format on */
    return EXIT_SUCCESS;
}

int check_program(int count, char **words)
{
    static const struct option options[] = {
        {"backend", required_argument, NULL, 'b'}, {"against", required_argument, NULL, 'a'},
        {"op", required_argument, NULL, 'o'},      {"sample", required_argument, NULL, 's'},
        {"out", required_argument, NULL, 'd'},     {"keep-going", no_argument, NULL, 'k'},
        {"nan", no_argument, NULL, 'n'},           {"rerun", no_argument, NULL, 'r'},
        {"json", no_argument, NULL, 'j'},          CHILD_OPTIONS};
    static request r; /* a mistake among the options exits at once */
    int status = EXIT_SUCCESS;
    for (int option;
         !status && (option = next_child_option(&check_command, count, words, options)) != -1;)
        status = take_option(&r, option);
    r.words = words + optind;
    char *scratch = status ? NULL : new_scratch_folder();
    status = scratch ? check(&r, scratch) : EXIT_BAD_USE;
    if (scratch)
        remove_scratch_folder(scratch);
    free(r.ops);
    return status;
}
