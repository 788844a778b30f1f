/* Runs the cases of a suite, in order or at random. */
#include "check/runner.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const tn_suite_def *const suites[] = {
    [TN_SUITE_OPS] = &tn_ops_suite,
    [TN_SUITE_GRADS] = &tn_grads_suite,
    [TN_SUITE_SPARSE] = &tn_sparse_suite,
    [TN_SUITE_GRAPHS] = &tn_graphs_suite,
};

enum { MOST_LOSSES = 3, ALL_PROOFS_SECONDS = 120 };

const char *tn_suite_name(tn_suite suite)
{
    return (unsigned)suite < TN_COUNT(suites) && suites[suite] ? suites[suite]->name : NULL;
}

/* ---- From a position to a case. In order, a subject has one position more than it has cases, for
 * the verdict on the whole. At random, the subjects take turns, with a new seed each round. ---- */

static bool is_random(const tn_runner *r)
{
    return r->options.minutes > 0 || r->options.cases > 0;
}

tn_subject *tn_current_subject(const tn_runner *r)
{
    return &r->subjects[is_random(r) ? r->position % r->subject_count
                                     : r->position / (r->def->case_count + 1)];
}

static tn_breadth breadth_of(const tn_runner *r)
{
    if (is_random(r))
        return TN_BREADTH_RANDOM;
    if (r->options.full || r->options.only_case)
        return TN_BREADTH_ALL;
    if (r->options.op)
        return TN_BREADTH_ONE_SUBJECT;
    return r->options.device->info.emulated ? TN_BREADTH_SPARING : TN_BREADTH_USUAL;
}

static bool choose(const tn_runner *r, int number, uint64_t seed, tn_case *c,
                   tn_case_report *report)
{
    c->subject = r->first_subject + (int)(tn_current_subject(r) - r->subjects);
    c->number = number;
    c->seed = seed;
    c->breadth = breadth_of(r);
    c->device = r->options.device;
    c->against = r->options.against;
    *report = (tn_case_report){r->def->subject(c->subject), number,      "", "", "",
                               TN_VERDICT_FAILED,           .seed = seed};
    return r->def->choose(c, report);
}

static bool choose_at_random(const tn_runner *r, tn_case *c, tn_case_report *report)
{
    uint64_t seed = (r->options.seed + (uint64_t)(r->position / r->subject_count)) & INT64_MAX;
    tn_sampler dice = {.state = seed};
    dice.state = tn_sample_bits(&dice) + (uint64_t)(r->position % r->subject_count);
    for (int i = 0; i < 4 * r->def->case_count; i++)
        if (choose(r, (int)tn_sample_integer(&dice, 0, r->def->case_count - 1), seed, c, report))
            return true;
    return false;
}

/* ---- One case ---- */

void tn_runner_tell(tn_runner *r, const tn_case_report *report)
{
    tn_subject *subject = tn_current_subject(r);
    subject->kernel_ran |= report->route == TN_ROUTE_NAMED_KERNEL;
    subject->proved |= report->proof != NULL;
    r->counts.passed += report->verdict == TN_VERDICT_PASSED;
    r->counts.failed += report->verdict == TN_VERDICT_FAILED;
    r->counts.skipped += report->verdict == TN_VERDICT_SKIPPED;
    if (r->in_child)
        tn_send_case(r, "done", report);
    else if (r->options.report)
        r->options.report(r->options.context, report);
}

char *tn_runner_prove(tn_runner *r, const tn_specimen *specimen, double timeout)
{
    double start = tn_seconds();
    json_t *proof = tn_prove(specimen, r->options.folder,
                             fmax(0, fmin(TN_PROOF_SECONDS, r->proof_seconds)), timeout);
    r->proof_seconds -= tn_seconds() - start;
    char *text = json_dumps(proof, 0);
    json_decref(proof);
    return text;
}

static void run_watched(const tn_runner *r, tn_case *c, tn_watch *watch, tn_case_report *report)
{
    tn_thread outer = tn_this_thread;
    tn_this_thread = (tn_thread){.device = c->device};
    tn_set_watch(watch);
    tn_scope *scope = tn_scope_open();
    r->def->run(c, watch, report);
    tn_scope_close(scope);
    tn_set_watch(NULL);
    tn_this_thread = outer;
}

static void run_case(tn_runner *r, tn_case *c, tn_case_report named)
{
    tn_case_report *report = &named;
    const tn_subject *subject = tn_current_subject(r);
    tn_watch watch = {.keep_specimen = r->options.folder && !subject->proved && !r->journal,
                      .journal = r->journal};
    char message[TN_MESSAGE_SIZE], *proof = NULL;
    if (subject->losses >= MOST_LOSSES && !r->journal) {
        report->verdict = TN_VERDICT_SKIPPED;
        report->message = "the op has crashed or hung too often";
    } else {
        tn_send_case(r, "started", report);
        run_watched(r, c, &watch, report);
    }
    if (report->verdict == TN_VERDICT_FAILED) {
        tn_give_up_if_lost(c->device);
        snprintf(message, sizeof message, "%s", tn_last_error());
        report->message = message;
    } else if (report->verdict == TN_VERDICT_PASSED) {
        report->message = "";
    }
    if (report->verdict == TN_VERDICT_FAILED && watch.specimen) {
        tn_send_case(r, "found", report);
        report->proof = proof = tn_runner_prove(r, watch.specimen, 0);
    }
    tn_specimen_free(watch.specimen);
    tn_runner_tell(r, report);
    free(proof);
}

static void check_kernel_ran(tn_runner *r)
{
    const tn_subject *subject = tn_current_subject(r);
    const tn_op *op = tn_op_at(r->first_subject + (int)(subject - r->subjects));
    if (!r->options.require_kernel || r->def != &tn_ops_suite || !op || subject->kernel_ran ||
        !(r->options.op || tn_op_has_kernel(op, r->options.device->backend->name)))
        return;
    tn_fail(TN_ERROR_CHECK, "%s: no named kernel ran for it", op->def.name);
    tn_runner_tell(r, &(tn_case_report){op->def.name, -1, "", "", "", TN_VERDICT_FAILED,
                                        .message = tn_last_error(), .seed = r->options.seed});
}

/* False if there is no case at the position. */
static bool step(tn_runner *r)
{
    tn_case c = {0};
    tn_case_report report;
    int number = (int)(r->position % (r->def->case_count + 1));
    if (!is_random(r) && number == r->def->case_count) {
        check_kernel_ran(r);
        return false;
    }
    bool chosen = is_random(r) ? choose_at_random(r, &c, &report)
                               : (!r->options.only_case || number == *r->options.only_case) &&
                                     choose(r, number, r->options.seed, &c, &report);
    if (chosen)
        run_case(r, &c, report);
    return chosen;
}

/* ---- The run ---- */

static bool is_over(const tn_runner *r)
{
    const tn_suite_options *options = &r->options;
    if (options->stop && *options->stop)
        return true;
    if (!is_random(r))
        return r->position >= (int64_t)r->subject_count * (r->def->case_count + 1);
    return (options->minutes > 0 && tn_seconds() >= r->deadline) ||
           (options->cases > 0 &&
            r->counts.passed + r->counts.failed + r->counts.skipped >= options->cases);
}

static tn_status settle_devices(tn_runner *r)
{
    tn_suite_options *options = &r->options;
    bool both_named = options->device && options->against;
    tn_status status = tn_device_resolve(&options->device);
    if (!status && !options->against)
        status = tn_device_find("ref", &options->against);
    if (status)
        return status;
    if (options->device == options->against && !both_named && !r->def->stands_alone)
        return tn_fail(TN_ERROR_ARGUMENT,
                       "%s would be checked against itself; name both sides if that is meant",
                       options->device->name);
    const tn_device *device = options->device, *against = options->against;
    tn_check_sides sides = {device->name, device->info.description, against->name,
                            against->info.description, device->info.emulated};
    if (r->def->stands_alone)
        sides.against = sides.against_description = NULL;
    if (options->begin)
        options->begin(options->context, &sides);
    return TN_OK;
}

tn_status tn_runner_go(tn_runner *r)
{
    tn_status status = settle_devices(r);
    if (!status && r->journal)
        step(r);
    /* A random run ends too if whole rounds find no case. */
    for (int idle = 0; !status && !r->journal && !is_over(r) && idle <= 8 * r->subject_count;
         r->position++)
        idle = step(r) || !is_random(r) ? 0 : idle + 1;
    return status;
}

static tn_status find_subjects(tn_runner *r)
{
    const char *name = r->options.op;
    while (r->def->subject(r->subject_count))
        r->subject_count++;
    for (int i = 0; name && i < r->subject_count; i++) {
        if (strcmp(r->def->subject(i), name) == 0) {
            r->first_subject = i;
            r->subject_count = 1;
            return TN_OK;
        }
    }
    const tn_op *op;
    tn_status status = name ? tn_op_find(name, &op) : TN_OK;
    if (!status && (name || r->subject_count == 0))
        return tn_fail(TN_ERROR_ARGUMENT, "the suite %s has no cases for %s", r->def->name,
                       name ? name : "anything");
    return status;
}

tn_status tn_runner_start(tn_runner *r, const tn_suite_options *options)
{
    *r = (tn_runner){.options = options ? *options : (tn_suite_options){0},
                     .proof_seconds = ALL_PROOFS_SECONDS};
    if (TN_CHECK_RESERVED(tn_suite_options, options))
        return TN_ERROR_ARGUMENT;
    if (!tn_suite_name(r->options.suite))
        return tn_fail(TN_ERROR_ARGUMENT, "%d is no suite", (int)r->options.suite);
    if (is_random(r) && (r->options.only_case || r->options.full || r->options.require_kernel))
        return tn_fail(TN_ERROR_ARGUMENT, "a run of random cases cannot also take one case, take "
                                          "all, or require kernels");
    r->def = suites[r->options.suite];
    r->deadline = tn_seconds() + 60 * r->options.minutes;
    tn_status status = find_subjects(r);
    if (!status && !(r->subjects = calloc((size_t)r->subject_count, sizeof *r->subjects)))
        return tn_fail_host_memory((size_t)r->subject_count * sizeof *r->subjects);
    return status;
}

tn_status tn_runner_finish(tn_runner *r, tn_status status, tn_check_counts *counts)
{
    free(r->subjects);
    if (counts)
        *counts = r->counts;
    if (!status && r->counts.failed)
        return tn_fail(TN_ERROR_CHECK, "%" PRId64 " cases failed", r->counts.failed);
    if (!status && !r->counts.passed)
        return tn_fail(TN_ERROR_CHECK, "no case could be checked");
    return status;
}

tn_status tn_check_suite(const tn_suite_options *options, tn_check_counts *counts)
{
    tn_runner r;
    tn_status status = tn_runner_start(&r, options);
    return tn_runner_finish(&r, status ? status : tn_runner_go(&r), counts);
}
