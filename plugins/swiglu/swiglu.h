/* SwiGLU's named kernels. Each serves both ops: the backward one has a third input. */
#ifndef SWIGLU_H
#define SWIGLU_H

#include <tenon/author.h>

enum { GATE, UP, GRAD };

tn_status swiglu_on_cpu(void *device, const tn_op_call *call);
tn_status swiglu_on_cuda(void *device, const tn_op_call *call);

#endif
