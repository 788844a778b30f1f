/* Data-parallel training in several processes, over the ops of the MPI plugin. */
#ifndef TENON_DISTRIBUTED_H
#define TENON_DISTRIBUTED_H

#include <tenon/layer.h>
#include <tenon/optimizer.h>

TN_BEGIN_DECLS

/* Every rank makes the same calls, with the same shapes and in the same order, from one thread. In
 * a process that mpirun did not start they are those of a lone rank, and need no plugin. */
typedef struct tn_ranks {
    int rank, count;
    int local_rank; /* among those on this machine */
    uint64_t reserved[4];
} tn_ranks;

/* Call it before making any tensor. If the selected backend has several devices and TENON_BACKEND
 * names none of them, it selects the one of the local rank. */
TN_API tn_status tn_distributed_start(tn_ranks *ranks);

/* Waits for the other ranks. After a failure, exit without it: mpirun then ends them all. */
TN_API tn_status tn_distributed_finish(void);

/* These two go element by element over the ranks, each of which gets the result. They can be
 * traced, and pass no gradient. */
TN_API tn_tensor *tn_distributed_sum(tn_tensor *x);
TN_API tn_tensor *tn_distributed_mean(tn_tensor *x);
/* The values that rank 0 has. */
TN_API tn_tensor *tn_distributed_broadcast(tn_tensor *x);

/* From now on, each step uses the mean of the ranks' gradients, which it sends in buckets of up to
 * `bucket_bytes` (0 means 25 MiB). The ranks' parameters are made equal to those of rank 0. */
TN_API tn_status tn_optimizer_set_distributed(tn_optimizer *optimizer, int64_t bucket_bytes);

TN_END_DECLS

#endif
