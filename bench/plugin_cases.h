/* The cases that time plugins' ops. */
#ifndef TENON_BENCH_PLUGIN_CASES_H
#define TENON_BENCH_PLUGIN_CASES_H

#include "cases.h"

tn_status swiglu_backward_inputs(workload *work, const int64_t *sizes);
tn_status plugin_call_inputs(workload *work, const int64_t *sizes);
tn_tensor *swiglu(workload *work);
tn_tensor *swiglu_backward(workload *work);
tn_tensor *plugin_call(workload *work);

/* Another way for Tenon to do a case's work, which is timed beside the peers. */
typedef struct rival {
    const char *case_name, *name;
    tn_tensor *(*run)(workload *work);
} rival;

/* NULL if the case has none. */
const rival *rival_of(const bench_case *entry);

#endif
