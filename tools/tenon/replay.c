/* tenon replay. */
#include "report.h"
#include "tensors.h"

#include <stdlib.h>
#include <string.h>

static void print_verdict(json_t *facts)
{
    const char *verdict = text_at(facts, "verdict");
    if (strcmp(verdict, "failed") == 0) {
        json_t *failure = json_pack("{sO}", "message", json_object_get(facts, "message"));
        print_failure(stdout, failure);
        json_decref(failure);
        print_picture(stdout, json_object_get(facts, "picture"));
    } else if (strcmp(verdict, "passed") == 0) {
        printf("Passed, using %.0f%% of the bound", 100 * worst_of(facts));
        if (count_at(facts, "runs") > 1)
            printf(", in each of %lld runs", count_at(facts, "runs"));
        puts(".");
    } else {
        printf("Nothing could be concluded: %s.\n", text_at(facts, "message"));
    }
}

static void print_facts(json_t *facts)
{
    json_t *recorded = json_object_get(facts, "recorded"), *proof = json_object_get(facts, "proof");
    print_text(stdout, text_at(facts, "call"));
    puts("");
    print_values(stdout, facts);
    printf("It failed on %s against %s.\n", text_at(recorded, "device"),
           text_at(recorded, "against"));
    print_diagnosis(stdout, recorded);
    printf("\nNow on %s, ", text_at(facts, "backend"));
    print_text(stdout, text_at(facts, "description"));
    printf(", against %s:\n", text_at(facts, "against"));
    print_verdict(facts);
    print_proof(stdout, proof);
}

static int replay(const char *path, const tn_isolation *isolation, const char *out, bool as_json)
{
    char *text;
    tn_status status = tn_replay(path, isolation, out, &text);
    if (status && status != TN_ERROR_CHECK)
        return complain_of_last_error();
    json_t *facts = json_loads(text, 0, NULL);
    free(text);
    if (as_json)
        print_json(json_incref(facts));
    else
        print_facts(facts);
    json_decref(facts);
    return status ? EXIT_DIFFERENT : EXIT_SUCCESS;
}

static int run(int count, char **words)
{
    static const struct option options[] = {{"backend", required_argument, NULL, 'b'},
                                            {"against", required_argument, NULL, 'a'},
                                            {"timeout", required_argument, NULL, 't'},
                                            {"in-process", no_argument, NULL, 'i'},
                                            {"out", required_argument, NULL, 'd'},
                                            {"json", no_argument, NULL, 'j'},
                                            COMMON_OPTIONS};
    tn_isolation isolation = {.device = tn_setting("TENON_BACKEND")};
    const char *out = NULL;
    bool as_json = false;
    for (int option; (option = next_option(&replay_command, count, words, options, false)) != -1;) {
        /* clang-format off */
        switch (option) {
        case 'b': isolation.device = optarg; break;
        case 'a': isolation.against = optarg; break;
        case 't': isolation.timeout = positive_number("--timeout"); break;
        case 'i': isolation.timeout = -1; break;
        case 'd': out = optarg; break;
        default: as_json = true;
        }
        /* clang-format on */
    }
    if (count - optind != 1)
        return complain("replay takes one file; see `tenon replay --help`");
    return out && make_folder(out) ? EXIT_BAD_USE : replay(words[optind], &isolation, out, as_json);
}

const command replay_command = {
    "replay", "runs a failing call that a check has saved",
    "usage: tenon replay FILE [OPTION]...\n\n"
    "Runs the call in a replay file and holds it to the same bound. Exits with 1 if it fails or\n"
    "nothing can be concluded, and with 0 if it now passes.\n\n"
    "  --backend B     the device to run it on; by default TENON_BACKEND, else the file's\n"
    "  --against B     the device to hold it to; by default ref\n"
    "  --out DIR       shrinks and diagnoses a failure anew, and saves it there\n"
    "  --timeout S     the seconds after which the call counts as hung: 60\n"
    "  --in-process    no child process, for a debugger\n"
    "  --json          the result as JSON\n"
    "  --plugin FILE   loads a plugin first\n\n"
    "Example: tenon replay tenon-failures/matmul-5f0c21aa.safetensors --backend cpu\n",
    run};
