/* tenon compare. */
#include "child.h"
#include "tensors.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const verdicts[] = {[TN_DRIFT_NONE] = "same",
                                       [TN_DRIFT_ROUNDING] = "rounding",
                                       [TN_DRIFT_FAULT] = "fault",
                                       [TN_DRIFT_PROGRAM] = "program"};

typedef struct request {
    const char *choices[2], *oracle; /* the backend, then the one that it is compared against */
    tn_device *devices[2];
    bool all, as_json;
    char **words;
    char *scratch;
    ending ends[2];
} request;

/* The calls of one process that are shown. */
typedef struct listing {
    const request *request;
    double most; /* the largest relative difference shown so far */
    bool differs, flipped, sampled;
    int64_t last_shown;
    json_t *steps;
} listing;

/* ---- Showing ---- */

static json_t *number_json(double value)
{
    return isfinite(value) ? json_real(value) : json_string("inf");
}

static json_t *site_json(const tn_call_site *site)
{
    if (!site->number)
        return json_null();
    return json_pack("{sI so sb so so}", "call", (json_int_t)site->number, "op",
                     json_text(site->op), "backward", site->backward, "gradient_of",
                     json_text(site->gradient_of), "label", json_text(site->label));
}

static json_t *step_json(const tn_drift_step *step)
{
    json_t *value = site_json(&step->site);
    json_object_update_new(
        value, json_pack("{so so sI sI sb sb}", "absolute", number_json(step->absolute), "relative",
                         number_json(step->relative), "different", (json_int_t)step->different,
                         "compared", (json_int_t)step->compared, "discrete", step->discrete,
                         "sampled", step->sampled));
    return value;
}

static json_t *with_message(json_t *value, const char *message)
{
    json_object_set_new(value, "message", json_text(message));
    return value;
}

static void show_step(listing *l, const tn_drift_step *step)
{
    const tn_call_site *site = &step->site;
    if (l->request->as_json) {
        json_array_append_new(l->steps, step_json(step));
    } else {
        if (!l->last_shown)
            printf("%8s  %-24s %9s %9s %19s  %s\n", "call", "op", "relative", "absolute",
                   "elements differing", "where");
        printf("%8" PRId64 "  %-24s ", site->number, site->op);
        if (step->discrete)
            printf("%9s %9s ", "-", "-");
        else
            printf("%9.2g %9.2g ", step->relative, step->absolute);
        printf("%8" PRId64 " of %-7" PRId64 "%c ", step->different, step->compared,
               step->sampled ? '*' : ' ');
        print_text(stdout, strchr(tn_call_site_text(site).text, ',') + 2); /* after the number */
        putchar('\n');
    }
    l->last_shown = site->number;
    l->sampled |= step->sampled;
}

static void take_step(void *context, const tn_drift_step *step)
{
    listing *l = context;
    bool first = step->different && !l->differs;
    bool flips = step->different && step->discrete && !l->flipped;
    bool doubles = !step->discrete && step->relative > 2 * l->most;
    l->differs |= first;
    l->flipped |= flips;
    l->most = doubles ? step->relative : l->most;
    if (l->request->all || first || flips || doubles)
        show_step(l, step);
}

static void print_line(const char *text)
{
    print_text(stdout, text);
    putchar('\n');
}

static void print_finding(const char *title, const tn_call_site *site, const char *text)
{
    char line[4096];
    snprintf(line, sizeof line, "%s: %s (%s): %s", title, site->op, tn_call_site_text(site).text,
             text);
    if (site->number)
        print_line(line);
}

static void print_drift(const listing *l, const tn_drift *drift)
{
    char largest[64];
    snprintf(largest, sizeof largest, "%.2g of the result's size", drift->largest.relative);
    if (l->sampled)
        puts("* a sample of the elements");
    printf("%sCompared %" PRId64 " calls on %s against %s.\n", l->last_shown ? "\n" : "",
           drift->calls, drift->device, drift->against);
    print_finding("Largest difference", &drift->largest.site, largest);
    print_finding("First flip", &drift->flip.site, drift->flip_text);
    if (drift->first.site.number && !drift->flip.site.number)
        puts("No position, comparison or other discrete result flips.");
    print_finding("The runs part", &drift->parted, drift->parted_text);
    print_finding("Fault", &drift->fault, drift->fault_text);
    print_line(drift->explanation);
}

static json_t *drift_json(const listing *l, const tn_drift *drift)
{
    return json_pack("{ss so so so sI sI so so so so so sO}", "verdict", verdicts[drift->verdict],
                     "explanation", json_text(drift->explanation), "backend",
                     json_text(drift->device), "against", json_text(drift->against), "calls",
                     (json_int_t)drift->calls, "unchecked", (json_int_t)drift->unchecked, "first",
                     step_json(&drift->first), "largest", step_json(&drift->largest), "flip",
                     with_message(step_json(&drift->flip), drift->flip_text), "parted",
                     with_message(site_json(&drift->parted), drift->parted_text), "fault",
                     with_message(site_json(&drift->fault), drift->fault_text), "growth", l->steps);
}

/* ---- Comparing ---- */

typedef struct outcome {
    tn_drift_verdict verdict; /* the gravest */
    bool two_devices;
    int64_t calls;
    int processes;
    json_t *gravest, *all;
} outcome;

static int compare_process(const request *r, char paths[2][PATH_MAX], outcome *o)
{
    static tn_drift drift;
    listing l = {.request = r, .steps = json_array()};
    if (!r->as_json)
        printf(o->processes ? "\nProcess %d:\n" : "\n", o->processes + 1);
    tn_status status = tn_drift_compare(
        paths[0], paths[1], &(tn_drift_options){.step = take_step, .context = &l}, &drift);
    if (status && status != TN_ERROR_CHECK) {
        json_decref(l.steps);
        return complain("%s", tn_last_error());
    }
    if (l.differs && l.last_shown != drift.last.site.number)
        show_step(&l, &drift.last);
    if (!r->as_json)
        print_drift(&l, &drift);
    json_t *result = drift_json(&l, &drift);
    json_decref(l.steps);
    json_array_append_new(o->all, result);
    if (!o->gravest || drift.verdict > o->verdict) {
        o->gravest = result;
        o->verdict = drift.verdict;
    }
    o->calls += drift.calls;
    o->two_devices |= strcmp(drift.device, drift.against) != 0;
    return EXIT_SUCCESS;
}

static int compare_processes(const request *r, outcome *o, bool *unpaired)
{
    for (;; o->processes++) {
        char paths[2][PATH_MAX];
        int found = 0;
        for (int i = 0; i < 2; i++) {
            snprintf(paths[i], sizeof paths[i], "%s/%d/%d.record", r->scratch, i, o->processes);
            found += access(paths[i], F_OK) == 0;
        }
        *unpaired = found == 1;
        int status = found == 2 ? compare_process(r, paths, o) : EXIT_SUCCESS;
        if (found < 2 || status)
            return status;
    }
}

static int exit_status(const request *r, const outcome *o, bool unpaired)
{
    bool failed = false;
    for (int i = 0; i < 2; i++)
        if (r->ends[i].status)
            failed =
                complain("on %s the command %s", tn_device_name(r->devices[i]), r->ends[i].text);
    if (o->verdict == TN_DRIFT_FAULT)
        return EXIT_DIFFERENT;
    if (failed)
        return EXIT_BAD_USE;
    if (unpaired)
        complain("more processes used Tenon in one run than in the other");
    else if (!o->calls && !o->verdict)
        complain("nothing was compared: the command called no op of Tenon's");
    else if (o->calls && !o->two_devices && r->devices[0] != r->devices[1])
        complain(
            "both runs used one device: the program selects its own, in place of TENON_BACKEND");
    else if (o->verdict != TN_DRIFT_PROGRAM)
        return EXIT_SUCCESS;
    return EXIT_DIFFERENT;
}

static int compare_runs(const request *r)
{
    outcome o = {.all = json_array()};
    bool unpaired;
    int status = compare_processes(r, &o, &unpaired);
    if (!status && r->as_json) {
        json_t *report =
            o.gravest ? json_copy(o.gravest) : json_pack("{sn si}", "verdict", "calls", 0);
        json_object_set_new(report, "exit_statuses",
                            json_pack("[ii]", r->ends[0].status, r->ends[1].status));
        if (o.processes > 1)
            json_object_set(report, "processes", o.all);
        print_json(report);
    }
    json_decref(o.all);
    fflush(stdout);
    return status ? status : exit_status(r, &o, unpaired);
}

/* ---- Running ---- */

static int run_both(request *r)
{
    off_t input_start = lseek(STDIN_FILENO, 0, SEEK_CUR);
    for (int i = 0; i < 2; i++) {
        const char *name = tn_device_name(r->devices[i]);
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%s/%d", r->scratch, i);
        if (mkdir(folder, 0700))
            return complain("cannot make the folder %s: %s", folder, strerror(errno));
        if (input_start >= 0)
            lseek(STDIN_FILENO, input_start, SEEK_SET);
        if (!r->as_json)
            printf("Running on %s, %s:\n", name, tn_device_description(r->devices[i]));
        if (pass_on("TENON_BACKEND", name) || pass_on("TENON_RECORD", folder) ||
            run_child(r->words, r->as_json, &r->ends[i]))
            return EXIT_BAD_USE;
        if (r->ends[i].interrupted)
            return complain("the command %s", r->ends[i].text);
    }
    return compare_runs(r);
}

static int find_devices(request *r)
{
    tn_device *oracle;
    if (tn_device_find(r->choices[0], &r->devices[0]) ||
        tn_device_find(r->choices[1] ? r->choices[1] : "ref", &r->devices[1]))
        return complain("%s", tn_last_error());
    if (r->devices[0] == r->devices[1] && !(r->choices[0] && r->choices[1]))
        return complain("%s would be compared with itself; give both --backend and --against if "
                        "that is meant",
                        tn_device_name(r->devices[0]));
    bool has_ref = !strncmp(tn_device_name(r->devices[0]), "ref:", 4) ||
                   !strncmp(tn_device_name(r->devices[1]), "ref:", 4);
    if (tn_device_find(r->oracle ? r->oracle : has_ref ? "ref" : "cpu,ref", &oracle))
        return complain("%s", tn_last_error());
    return pass_on("TENON_RECORD_ORACLE", tn_device_name(oracle)) || pass_on("TENON_CHECK", NULL)
               ? EXIT_BAD_USE
               : EXIT_SUCCESS;
}

static int run(int count, char **words)
{
    static const struct option options[] = {
        {"backend", required_argument, NULL, 'b'}, {"against", required_argument, NULL, 'a'},
        {"oracle", required_argument, NULL, 'o'},  {"all", no_argument, NULL, 'l'},
        {"json", no_argument, NULL, 'j'},          CHILD_OPTIONS};
    request r = {0};
    for (int option; (option = next_child_option(&compare_command, count, words, options)) != -1;) {
        /* clang-format off */
        switch (option) {
        case 'b': r.choices[0] = optarg; break;
        case 'a': r.choices[1] = optarg; break;
        case 'o': r.oracle = optarg; break;
        case 'l': r.all = true; break;
        default: r.as_json = true;
        }
        /* clang-format on */
    }
    r.words = words + optind;
    if (find_devices(&r) || !(r.scratch = new_scratch_folder()))
        return EXIT_BAD_USE;
    int status = run_both(&r);
    remove_scratch_folder(r.scratch);
    return status;
}

const command compare_command = {
    "compare", "runs a program on two backends, and shows how they drift apart",
    "usage: tenon compare [OPTION]... -- COMMAND [ARGUMENT]...\n\n"
    "Runs the command once on each backend. Lists the calls at which the difference begins or\n"
    "doubles, names the first discrete result that flips, and says whether rounding explains it.\n"
    "Exits with 0 if it does, and with 1 if a call is wrong for its own inputs, if the runs "
    "differ\n"
    "by themselves, or if nothing was compared.\n\n"
    "  --backend B    the device of the first run; by default the selected one\n"
    "  --against B    that of the second; by default ref\n"
    "  --oracle B     bounds the calls of both; by default ref if it is one of them, else cpu\n"
    "  --all          lists every call\n"
    "  --json         the report as JSON; the command's output goes to standard error\n"
    "  --plugin FILE  loads a plugin, and puts its folder in the command's TENON_PLUGIN_PATH\n\n"
    "Example: tenon compare --backend cpu --against ref -- fashion_mnist --steps 5\n",
    run};
