/* The backend `planted`: ref's kernels, with the one fault that TENON_TEST_FAULT names. */
#ifndef TENON_TESTS_PLANTED_H
#define TENON_TESTS_PLANTED_H

#include "faults.h"
#include "ref.h"

#include <tenon/plugin.h>

#define FAULT_ENUMERATOR(name, ...) FAULT_##name,
typedef enum fault {
    FAULT_NONE,
    PLANTED_FAULTS(FAULT_ENUMERATOR) OTHER_FAULTS(FAULT_ENUMERATOR) FAULT_END
} fault;

fault chosen_fault(void);

/* A fair coin with that many sides, whose throws are the same in every process. */
bool one_in(unsigned sides);

/* ref_run, with the fault's arithmetic. */
tn_status run_with_fault(fault planted, const tn_kernel_spec *spec, const tn_launch *launch);

/* False, with nothing done, unless the fault is in how this kernel adds up. */
bool sum_with_fault(fault planted, const tn_kernel_spec *spec, const tn_launch *launch);

/* ref's kernels are compiled to call these in place of their own. */
ref_value planted_load(tn_dtype dtype, const void *buffer, int64_t element);
void planted_store(tn_dtype dtype, void *buffer, int64_t element, ref_value value);
void planted_load_each(tn_dtype dtype, const void *buffer, int64_t first, int64_t stride, int count,
                       ref_value *to);
void planted_apply_each(const tn_instruction *step, tn_dtype dtype, const ref_value *a,
                        const ref_value *b, const ref_value *c, int count, ref_value *to);
ref_value planted_apply(tn_opcode opcode, tn_dtype dtype, ref_value a, ref_value b);

tn_status planted_softmax(void *device, const tn_op_call *call);
tn_status planted_variance(void *device, const tn_op_call *call);

#endif
