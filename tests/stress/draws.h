/* The state of a random sequence of calls, and arguments drawn for them: mostly right, at times
 * not.
 */
#ifndef TENON_TESTS_DRAWS_H
#define TENON_TESTS_DRAWS_H

#include "workload.h"

enum { SLOTS = 10, MOST_SCOPES = 4, MOST_ELEMENTS = 256, LIST_LENGTH = 3 };

/* Each is NULL or the sequence's own. */
typedef struct holdings {
    tn_tensor *slots[SLOTS];
    tn_scope *scopes[MOST_SCOPES];
    int scope_count;
    tn_graph *graph;
    tn_optimizer *optimizer;
    tn_archive *archive;
    tn_layer *model;
    tn_kv_cache *cache;
} holdings;

extern holdings held;

void seed_draws(uint64_t seed);
int below(int limit);
#define PICK(array) (array)[below(COUNT(array))]

/* Whether the next argument is to be a wrong one. */
bool errs(void);
#define OR_NULL(pointer) (errs() ? NULL : (pointer))

int64_t any_integer(void);
int any_axis(void);
double any_real(void);
tn_dtype any_dtype(void);
tn_shape any_shape(void);
tn_shape any_axes(void);
const char *any_name(void);
const char *any_path(void);
tn_device *any_device(void);

/* One that a slot holds, a scalar or NULL. */
tn_tensor *any_tensor(void);

/* One that needs a gradient, if the slots have any. */
tn_tensor *any_parameter(void);

/* LIST_LENGTH of them, good until the next call, or NULL; and a count that does not pass that. */
tn_tensor **any_tensors(void);
int any_count(void);

/* Both take what a call has just returned, and check it. A tensor then goes to a slot. */
void keep(tn_tensor *x);
tn_status note(tn_status status);

/* What a sequence can do. Its effect says whether a move may change a tensor. */
typedef enum effect { EFFECT_NONE, EFFECT_WRITES_IF_OK, EFFECT_WRITES } effect;
typedef struct move {
    const char *name;
    void (*make)(int variant);
    int variants;
    effect effect;
} move;

/* Gives a sequence one of each thing to start from. */
void make_holdings(void);

/* Up to one with no name. */
extern const move moves[];

#endif
