/* What the live check, the record of a run and the profiler ask about a call. */
#ifndef TENON_LIVE_CALLS_H
#define TENON_LIVE_CALLS_H

#include "check/proof.h"

#include <tenon/live.h>

/* Of the call that this thread is making. */
tn_call_site tn_site_of(const tn_op_call *call, int64_t number);

/* Whether a list of patterns, split by commas, has one for the op or for one of its members. */
bool tn_op_matches(const char *name, const char *patterns);

/* A hash of all but the op and the values: the device, the attributes that are not numbers, and
 * the inputs' dtypes, shapes, strides and alignment. */
uint64_t tn_signature_of(const tn_op_call *call);

static inline uint64_t tn_hash_in(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    return hash ^ hash >> 29;
}

static inline bool tn_is_written(const tn_op_call *call, int input)
{
    return call->op->def.writes >> input & 1 && call->inputs[input];
}

static inline bool tn_has_values(const tn_tensor *x)
{
    return x && x->form == TN_FORM_STORED && x->count;
}

/* The outputs, and then the inputs that were written. Gives their number. */
enum { TN_MAX_RESULTS = TN_MAX_OUTPUTS + TN_MAX_INPUTS };
int tn_results_of(const tn_op_call *call, tn_tensor **results);

/* The same call with other inputs, whose outputs are its own, and which nothing intercepts. */
void tn_repeat_invocation(tn_invocation *again, const tn_invocation *invocation,
                          tn_tensor *const *inputs);

/* Every `step`th element in row-major order, in memory that the caller frees. No kernel runs. */
tn_status tn_copy_out(const tn_tensor *x, int64_t step, void **data, int64_t *count);

double tn_element_value(const void *data, int64_t position, tn_dtype dtype);

/* "cuda:0 (emulated)" */
tn_text tn_device_text(const tn_device *device);

/* Whether a variable is on: 1, on, yes or true, and not 0, off, no, false or unset. */
tn_status tn_setting_switch(const char *name, bool *on);

#endif
