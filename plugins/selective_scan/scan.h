/* The parts of the selective scan. Each function serves both ops. */
#ifndef SCAN_H
#define SCAN_H

#include "job.h"

#include <tenon/author.h>

/* Inputs. The backward op has the saved states in place of the initial one. */
enum { X, DECAY, B, C, INITIAL, SAVED = INITIAL, D_Y, D_LAST };

static inline bool scan_is_backward(const tn_op_call *call)
{
    return call->input_count > D_LAST;
}

/* `find` is tn_host_addresses or tn_device_addresses. */
tn_status scan_job_of(const tn_op_call *call, tn_status (*find)(const tn_op_call *, tn_addresses *),
                      scan_job *job);

tn_status scan_reference(const tn_op_call *call);
tn_status scan_on_cpu(void *device, const tn_op_call *call);
tn_status scan_on_cuda(void *device, const tn_op_call *call);

#endif
