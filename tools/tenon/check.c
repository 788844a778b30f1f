/* tenon check. */
#include "child.h"
#include "report.h"
#include "tensors.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>

enum { FAILURES_SHOWN_AN_OP = 3 };

typedef struct check {
    tn_suite_options options;
    tn_isolation isolation;
    const char *out;
    bool as_json, seeded;
    int word_count;
    char **words;
    json_t *report;
    size_t ops_printed;
    time_t progress_shown; /* 0 while no line of progress is on the terminal */
} check;

static volatile sig_atomic_t interrupted;

static bool is_random(const check *c)
{
    return c->options.minutes > 0 || c->options.cases > 0;
}

static void begin(void *context, const tn_check_sides *sides)
{
    check *c = context;
    c->report = report_new(tn_suite_name(c->options.suite), sides);
    json_object_set_new(c->report, "seed", json_integer((json_int_t)c->options.seed));
    if (c->as_json)
        return;
    printf("Checking %s, ", sides->device);
    print_text(stdout, sides->description);
    if (sides->against) {
        printf(",\nagainst %s, ", sides->against);
        print_text(stdout, sides->against_description);
    } else if (c->options.suite == TN_SUITE_GRADS) {
        printf(",\nagainst finite differences");
    } else if (c->options.suite == TN_SUITE_GRAPHS) {
        printf(",\ncompiled against eager");
    }
    printf(", with seed %" PRIu64 ".\n\n", c->options.seed);
    if (!is_random(c))
        print_op_heading(stdout);
    fflush(stdout);
}

static void print_ops(check *c, size_t held_back)
{
    json_t *ops = json_object_get(c->report, "ops");
    for (; c->ops_printed + held_back < json_array_size(ops); c->ops_printed++)
        print_op(stdout, json_array_get(ops, c->ops_printed));
}

static void clear_progress(check *c)
{
    fputs(c->progress_shown ? "\r\033[K" : "", stderr);
    c->progress_shown = 0;
}

static void show_progress(check *c)
{
    if (c->progress_shown == time(NULL) || !isatty(STDERR_FILENO))
        return;
    fprintf(stderr, "\r%lld cases, %lld failed", count_at(c->report, "cases"),
            count_at(c->report, "failed"));
    c->progress_shown = time(NULL);
}

static json_t *command_to_repeat(const check *c, const tn_case_report *failed)
{
    char *text = NULL;
    size_t size;
    FILE *stream = failed->number < 0 ? NULL : open_memstream(&text, &size);
    if (!stream)
        return NULL;
    const char *against = text_at(c->report, "against");
    fputs("tenon check", stream);
    print_plugin_options(stream, c->word_count, c->words);
    fprintf(stream, " --backend %s%s%s --suite %s --op ", text_at(c->report, "backend"),
            *against ? " --against " : "", against, tn_suite_name(c->options.suite));
    print_quoted(stream, failed->op);
    fprintf(stream, " --seed %" PRIu64 " --case %d", failed->seed, failed->number);
    fclose(stream);
    json_t *repeat = json_text(text);
    free(text);
    return repeat;
}

static void take_failure(check *c, const tn_case_report *failed)
{
    json_t *where = failed->number < 0 ? NULL
                                       : json_sprintf("case %d (%s, %s, %s)", failed->number,
                                                      failed->dtype, failed->layout, failed->data);
    json_t *failure = json_pack(
        "{so si sI so so so so so* so* so*}", "op", json_text(failed->op), "case", failed->number,
        "seed", (json_int_t)failed->seed, "dtype", json_text(failed->dtype), "layout",
        json_text(failed->layout), "data", json_text(failed->data), "message",
        json_text(failed->message), "where", where, "repeat", command_to_repeat(c, failed), "proof",
        failed->proof ? json_loads(failed->proof, 0, NULL) : NULL);
    int met = report_failure(c->report, json_incref(failure));
    if (!c->as_json && (met <= FAILURES_SHOWN_AN_OP || failed->proof)) {
        clear_progress(c);
        print_failure(stdout, failure);
    }
    json_decref(failure);
}

static void take_case(void *context, const tn_case_report *done)
{
    check *c = context;
    report_row row = {done->op, done->dtype, .route = done->route, .worst = done->worst};
    row.verdicts[done->verdict] = 1;
    report_count(c->report, &row);
    if (is_random(c))
        show_progress(c);
    else if (!c->as_json)
        print_ops(c, 1);
    if (done->verdict == TN_VERDICT_FAILED)
        take_failure(c, done);
    fflush(stdout);
}

static void print_summary(check *c)
{
    if (is_random(c))
        print_op_heading(stdout);
    print_ops(c, 0);
    print_totals(stdout, c->report);
}

static void note_interruption(int signal_number)
{
    interrupted = signal_number;
}

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* A long run draws new cases each time, and an interruption ends it with its report. */
static void prepare_long_run(check *c)
{
    struct sigaction action = {.sa_handler = note_interruption,
                               .sa_flags = SA_RESTART | SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    c->options.stop = &interrupted;
    if (!c->seeded)
        c->options.seed = (uint64_t)time(NULL) * 1000000;
}

static int run_suite(check *c)
{
    if (c->out && make_folder(c->out))
        return EXIT_BAD_USE;
    if (is_random(c))
        prepare_long_run(c);
    c->options.folder = c->out ? c->out : "tenon-failures";
    c->options.begin = begin;
    c->options.report = take_case;
    c->options.context = c;
    tn_check_counts counts;
    double start = seconds_now();
    tn_status status = tn_check_suite_isolated(&c->options, &c->isolation, &counts);
    int code = !status ? EXIT_SUCCESS : status == TN_ERROR_CHECK ? EXIT_DIFFERENT : EXIT_BAD_USE;
    clear_progress(c);
    if (status && (status != TN_ERROR_CHECK || !counts.failed))
        complain_of_last_error();
    if (!c->report)
        return code;
    json_object_set_new(c->report, "seconds", json_real(seconds_now() - start));
    if (c->as_json)
        print_json(json_incref(c->report));
    else
        print_summary(c);
    if (c->out && write_reports(c->report, c->out))
        code = EXIT_BAD_USE;
    else if (c->out && !c->as_json)
        printf("The reports are in %s: report.html, report.json and junit.xml\n", c->out);
    json_decref(c->report);
    return code;
}

static tn_suite suite_named(const char *name)
{
    char known[128] = "";
    for (tn_suite suite = TN_SUITE_OPS; tn_suite_name(suite); suite++) {
        if (strcasecmp(name, tn_suite_name(suite)) == 0)
            return suite;
        snprintf(known + strlen(known), sizeof known - strlen(known), "%s%s", *known ? ", " : "",
                 tn_suite_name(suite));
    }
    exit(complain("unknown suite \"%s\"; there are %s", name, known));
}

static int run(int count, char **words)
{
    static const struct option options[] = {{"backend", required_argument, NULL, 'b'},
                                            {"against", required_argument, NULL, 'a'},
                                            {"suite", required_argument, NULL, 'u'},
                                            {"op", required_argument, NULL, 'o'},
                                            {"seed", required_argument, NULL, 's'},
                                            {"case", required_argument, NULL, 'c'},
                                            {"full", no_argument, NULL, 'f'},
                                            {"require-kernel", no_argument, NULL, 'k'},
                                            {"minutes", required_argument, NULL, 'm'},
                                            {"random", required_argument, NULL, 'r'},
                                            {"timeout", required_argument, NULL, 't'},
                                            {"in-process", no_argument, NULL, 'i'},
                                            {"out", required_argument, NULL, 'd'},
                                            {"json", no_argument, NULL, 'j'},
                                            COMMON_OPTIONS};
    if (names_a_command(count, words))
        return check_program(count, words);
    static int only_case;
    int op_count = 0;
    check c = {.word_count = count, .words = words};
    for (int option; (option = next_option(&check_command, count, words, options, false)) != -1;) {
        /* clang-format off */
        switch (option) {
        case 'b': c.isolation.device = optarg; break;
        case 'a': c.isolation.against = optarg; break;
        case 'u': c.options.suite = suite_named(optarg); break;
        case 'o': c.options.op = optarg; op_count++; break;
        case 's': c.options.seed = whole_number("--seed", INT64_MAX); c.seeded = true; break;
        case 'c': only_case = (int)whole_number("--case", INT_MAX); c.options.only_case = &only_case; break;
        case 'f': c.options.full = true; break;
        case 'k': c.options.require_kernel = true; break;
        case 'm': c.options.minutes = positive_number("--minutes"); break;
        case 'r': c.options.cases = (int64_t)whole_number("--random", INT64_MAX); break;
        case 't': c.isolation.timeout = positive_number("--timeout"); break;
        case 'i': c.isolation.timeout = -1; break;
        case 'd': c.out = optarg; break;
        default: c.as_json = true;
        }
        /* clang-format on */
        if (option == 'r' && c.options.cases == 0)
            return complain("--random takes a number of cases above 0");
    }
    if (optind < count)
        return complain("check takes no argument, but was given \"%s\"; an op is named with --op, "
                        "and a command comes after --",
                        words[optind]);
    if (op_count > 1)
        return complain("--op was given %d times, but a suite takes one op, or all", op_count);
    return run_suite(&c);
}

const command check_command = {
    "check", "tests a backend against another, op by op",
    "usage: tenon check [OPTION]...\n"
    "       tenon check [OPTION]... -- COMMAND [ARGUMENT]...\n\n"
    "Runs the cases in each op's record, in every dtype and layout. \"worst\" is the largest\n"
    "error as a share of its bound. Each op's first failure is shrunk, diagnosed and saved for\n"
    "`tenon replay`. Exits with 1 if a case fails or none could be checked.\n\n"
    "  --backend B       the device to check; by default the selected one\n"
    "  --against B       the device to hold it to; by default ref\n"
    "  --suite ops       results and gradients against that device (the default)\n"
    "  --suite grads     first and second derivatives against finite differences\n"
    "  --suite sparse    only the cases of sparse tensors, with which ops ends\n"
    "  --suite graphs    random graphs and each op, compiled, against eager code\n"
    "  --op NAME         only this op\n"
    "  --seed N          draws other cases\n"
    "  --case N          only this case of each op\n"
    "  --full            every mix of dtype, layout and class of values\n"
    "  --minutes N       new random cases until the time is up, or Ctrl-C\n"
    "  --random N        that many new random cases\n"
    "  --require-kernel  fails an op whose named kernel never ran\n"
    "  --timeout S       the seconds after which a case counts as hung: 60\n"
    "  --in-process      no child process, for a debugger; a crash ends the run\n"
    "  --out DIR         writes report.html, report.json, junit.xml and the replay files there;\n"
    "                    without it, replay files go to ./tenon-failures\n"
    "  --json            the report as JSON\n"
    "  --plugin FILE     loads a plugin first\n\n"
    "With a command, checks the calls that it makes, and exits with 1 if one fails or none was\n"
    "checked. It takes --backend, --against, --out, --json and --plugin, and:\n\n"
    "  --keep-going      logs a divergence, and lets the program go on\n"
    "  --op NAMES        only these ops: names or patterns, split by commas\n"
    "  --sample N        one call in N\n"
    "  --rerun           also runs each op, shape and layout on exact and tight data, for TF32\n"
    "  --nan             fails the call that makes a NaN or an infinity from finite inputs\n\n"
    "Example: tenon check --backend cpu --op matmul\n"
    "Example: tenon check --rerun --out reports -- fashion_mnist --steps 5\n",
    run};
