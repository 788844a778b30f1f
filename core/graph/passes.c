/* The order of the passes, and the switches for them. */
#include "graph/passes.h"

#include "base/settings.h"

#include <string.h>

#define TN_PASS_NAME(name) #name,
const char *const tn_pass_names[] = {TN_PASSES(TN_PASS_NAME)};

tn_status tn_read_skipped_passes(const char *given, uint32_t *skipped)
{
    static const char *const separators = ", \t;";
    const char *names = given ? given : tn_setting("TENON_SKIP_PASSES");
    *skipped = 0;
    while (names && *(names += strspn(names, separators))) {
        size_t length = strcspn(names, separators);
        int pass = 0;
        while (pass < TN_PASS_END && (strlen(tn_pass_names[pass]) != length ||
                                      strncasecmp(tn_pass_names[pass], names, length) != 0))
            pass++;
        if (pass == TN_PASS_END) {
            tn_fail(TN_ERROR_ARGUMENT, "%s: there is no pass \"%.*s\" among",
                    given ? "graph_skip_passes" : "TENON_SKIP_PASSES", (int)length, names);
            for (pass = 0; pass < TN_PASS_END; pass++)
                tn_error_append("%s %s", pass ? "," : "", tn_pass_names[pass]);
            return TN_ERROR_ARGUMENT;
        }
        *skipped |= 1U << pass;
        names += length;
    }
    return TN_OK;
}

static const struct {
    tn_pass pass;
    tn_status (*run)(tn_tape *tape);
} order[] = {
    {TN_PASS_dead, tn_drop_dead_steps},
    {TN_PASS_views, tn_fold_views},
    {TN_PASS_common, tn_merge_common_steps},
    {TN_PASS_dead, tn_drop_dead_steps},
    {TN_PASS_pooling, tn_pool_before_relu},
    {TN_PASS_constants, tn_mark_constants},
    {TN_PASS_fuse, tn_fuse_maps},
    {TN_PASS_epilogue, tn_fuse_epilogues},
    {TN_PASS_recompute, tn_recompute_values},
    {TN_PASS_order, tn_order_steps},
};

tn_status tn_run_passes(tn_tape *tape, uint32_t skipped)
{
    tn_status status = TN_OK;
    for (int i = 0; !status && i < TN_COUNT(order); i++) {
        tn_tape_count(tape);
        status = skipped >> order[i].pass & 1 ? TN_OK : order[i].run(tape);
    }
    tn_tape_count(tape);
    for (int i = 0; !status && i < tape->step_count; i++)
        if (!tape->steps[i]->call)
            status = tn_step_kernel(tape->steps[i], &tape->steps[i]->kernel);
    return status ? status : tn_plan_memory(tape, !(skipped >> TN_PASS_memory & 1));
}
