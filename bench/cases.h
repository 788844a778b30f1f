/* The table of benchmark cases. */
#ifndef TENON_BENCH_CASES_H
#define TENON_BENCH_CASES_H

#include <tenon/tenon.h>

enum { MAX_INPUTS = 160, MAX_SIZES = 7 };

/* What a case works on. The peers get copies of the inputs, in this order. */
typedef struct workload {
    tn_tensor *generator;
    tn_tensor *inputs[MAX_INPUTS];
    int input_count;
    tn_optimizer *optimizer;
    tn_layer *model;
    tn_kv_cache *cache;
    tn_graph *graph; /* of a compiled case, from its first run on */
} workload;

typedef struct case_sizes {
    int64_t usual[MAX_SIZES]; /* zeros if the case does not run on this kind of device */
    int64_t odd[MAX_SIZES];
} case_sizes;

typedef struct bench_case {
    const char *name;
    /* Makes the inputs, in the caller's scope. */
    tn_status (*prepare)(workload *work, const int64_t *sizes);
    /* The work that is timed, in a scope of its own. */
    tn_tensor *(*run)(workload *work);
    bool streams;  /* its floor is reading each input once and writing the result once */
    bool compiled; /* `run` is traced once, with the inputs as captures */
    case_sizes cpu, gpu;
} bench_case;

extern const bench_case bench_cases[];
extern const int bench_case_count;

#endif
