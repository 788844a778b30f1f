/* Checks the calls that a case of a suite makes. */
#include "base/fork.h"
#include "check/proof.h"

static _Thread_local tn_watch *watching;
static int watches;
TN_FORK_SAFE_MUTEX(lock);

static void write_journal(const tn_op_call *call, const tn_watch *watch)
{
    tn_specimen *specimen = tn_specimen_of(call, watch->against, watch->sums);
    if (!specimen || tn_specimen_save(specimen, NULL, watch->journal))
        remove(watch->journal);
    tn_specimen_free(specimen);
}

static tn_status intercept(tn_invocation *invocation)
{
    tn_watch *watch = watching;
    if (watch) /* a case is not the program's own call */
        invocation->next_interceptor = TN_INTERCEPT_PROFILE;
    if (!watch || !watch->against)
        return tn_proceed(invocation);
    if (watch->journal)
        write_journal(&invocation->call, watch);
    tn_finding finding;
    tn_terms terms = {watch->against, watch->sums, watch->thorough,
                      .keep_specimen = watch->keep_specimen && !watch->specimen};
    tn_status status = tn_verify_on_terms(invocation, &terms, &finding);
    if (finding.specimen)
        watch->specimen = finding.specimen;
    if (!watch->first.counts)
        watch->first = finding;
    watch->route = finding.route > watch->route ? finding.route : watch->route;
    watch->worst = finding.worst > watch->worst ? finding.worst : watch->worst;
    return status;
}

void tn_set_watch(tn_watch *watch)
{
    pthread_mutex_lock(&lock);
    watches += (watch != NULL) - (watching != NULL);
    watching = watch;
    tn_set_interceptor(TN_INTERCEPT_WATCH, watches ? intercept : NULL);
    pthread_mutex_unlock(&lock);
}
