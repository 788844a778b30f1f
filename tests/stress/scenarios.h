/* The work in which test_allocations fails each allocation. */
#ifndef TENON_TESTS_SCENARIOS_H
#define TENON_TESTS_SCENARIOS_H

#include "workload.h"

/* `run` is called in a scope, and gives the same result each time, even after it has failed. */
typedef struct scenario {
    const char *name;
    const char *backend; /* NULL: the library has not been called yet */
    void (*prepare)(void);
    tn_status (*run)(double *result);
    bool apart; /* each trial needs a process of its own */
} scenario;

/* Up to one with no name. */
extern const scenario scenarios[];

/* Frees what `prepare` made. */
void free_prepared(void);

#endif
