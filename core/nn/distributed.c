/* Data-parallel training. The ranks talk through ops that the MPI plugin registers. */
#include "base/settings.h"
#include "device/loader.h"
#include "nn/optimizer.h"

#include <tenon/distributed.h>

#include <stdio.h>
#include <string.h>

enum { DEFAULT_BUCKET_BYTES = 25 << 20 };

static tn_ranks world = {.count = 1};
static tn_device *host; /* set while this process is in a job */

/* Open MPI's mpirun sets the first, and other launchers that speak PMIx the second. */
static bool was_launched(void)
{
    return tn_setting("OMPI_COMM_WORLD_SIZE") || tn_setting("PMIX_RANK");
}

/* Runs an op that has no input on the host: the rank may not yet know which GPU is its own. */
static tn_tensor *call_on_host(const char *name)
{
    return tn_call(name, NULL, 0, (tn_named_attribute[]){{"device", {.device = host}}, {0}});
}

static tn_status join(void)
{
    const tn_op *op;
    if (tn_op_find("mpi.world", &op) && tn_plugin_load_optional("mpi"))
        return tn_fail(TN_ERROR_PLUGIN,
                       "this process is one of an MPI job, but the MPI plugin did not load; Tenon "
                       "builds it where Open MPI's headers are installed: %s",
                       tn_last_error());
    tn_status status = tn_device_find("cpu,ref", &host);
    int32_t figures[3];
    tn_scope *scope = tn_scope_open();
    if (!status)
        status = tn_read(call_on_host("mpi.world"), figures, 3, TN_INT32);
    tn_scope_close(scope);
    if (status)
        host = NULL;
    else
        world = (tn_ranks){.rank = figures[0], .count = figures[1], .local_rank = figures[2]};
    return status;
}

static tn_status select_own_device(void)
{
    const char *choice = tn_setting("TENON_BACKEND");
    if (tn_has_selected_device() || (choice && strchr(choice, ':')))
        return TN_OK;
    char backend[64] = "auto", device[80];
    if (choice)
        sscanf(choice, " %63[^, \t]", backend);
    for (char *letter = backend; *letter; letter++)
        *letter = (char)(*letter >= 'A' && *letter <= 'Z' ? *letter - 'A' + 'a' : *letter);
    const char *first = strcmp(backend, "auto") == 0 ? "cuda" : backend;
    int count;
    if (tn_backend_probe(first, &count) || count < 2)
        return TN_OK;
    snprintf(device, sizeof device, "%s:%d", first, world.local_rank % count);
    return tn_select_backend(device);
}

tn_status tn_distributed_start(tn_ranks *ranks)
{
    tn_status status = host || !was_launched() ? TN_OK : join();
    if (!status && host)
        status = select_own_device();
    if (ranks)
        *ranks = world;
    return status;
}

tn_status tn_distributed_finish(void)
{
    if (!host)
        return TN_OK;
    tn_scope *scope = tn_scope_open();
    tn_status status = tn_status_of(call_on_host("mpi.finish"));
    tn_scope_close(scope);
    host = NULL;
    world = (tn_ranks){.count = 1};
    return status;
}

static tn_tensor *exchange(const char *name, tn_tensor *x)
{
    return world.count > 1 ? tn_call(name, &x, 1, NULL) : tn_detach(x);
}

tn_tensor *tn_distributed_sum(tn_tensor *x)
{
    return exchange("mpi.all_reduce", x);
}

tn_tensor *tn_distributed_mean(tn_tensor *x)
{
    if (world.count == 1 && tn_is_float(tn_dtype_of(x)))
        return tn_detach(x);
    /* The sum of half values may not fit their type. */
    tn_scope *scope = tn_scope_open();
    tn_dtype dtype = tn_dtype_of(x);
    tn_tensor *sum = tn_distributed_sum(tn_convert(x, tn_compute_dtype(dtype)));
    tn_tensor *mean = tn_divide(sum, tn_scalar(world.count));
    return tn_scope_return(scope, tn_is_float(dtype) ? tn_convert(mean, dtype) : mean);
}

tn_tensor *tn_distributed_broadcast(tn_tensor *x)
{
    return exchange("mpi.broadcast", x);
}

/* ---- Gradients ---- */

static int64_t bytes_of(const tn_tensor *x)
{
    return x->count * (int64_t)tn_dtype_size(x->dtype);
}

/* Where the bucket ends that starts with grads[0]. */
static int bucket_end(tn_tensor *const *grads, int count, int64_t bucket_bytes)
{
    int end = 1;
    for (int64_t bytes = bytes_of(grads[0]); end < count && grads[end]; end++) {
        bytes += bytes_of(grads[end]);
        if (bytes > bucket_bytes || grads[end]->dtype != grads[0]->dtype ||
            grads[end]->device != grads[0]->device)
            break;
    }
    return end;
}

/* The gradients become views of one tensor. */
static tn_status average_bucket(tn_tensor **grads, const tn_slot *slots, int count)
{
    tn_scope *scope = tn_scope_open();
    for (int i = 0; i < count; i++)
        grads[i] = tn_reshape(grads[i], TN_SHAPE(-1));
    tn_tensor *flat = count == 1 ? grads[0] : tn_concat(grads, count, 0);
    flat = tn_scope_return(scope, tn_distributed_mean(flat));
    int64_t start = 0;
    for (int i = 0; i < count; i++) {
        const tn_tensor *parameter = slots[i].parameter;
        grads[i] = tn_reshape(tn_narrow(flat, 0, start, start + parameter->count),
                              parameter->layout.shape);
        start += parameter->count;
    }
    return tn_status_of(flat);
}

tn_status tn_average_gradients(const tn_optimizer *optimizer, tn_tensor **grads)
{
    tn_status status = TN_OK;
    for (int first = 0, count; !status && first < optimizer->slot_count; first += count) {
        count = grads[first] ? bucket_end(grads + first, optimizer->slot_count - first,
                                          optimizer->bucket_bytes)
                             : 1;
        if (grads[first])
            status = average_bucket(grads + first, optimizer->slots + first, count);
    }
    return status;
}

tn_status tn_optimizer_set_distributed(tn_optimizer *optimizer, int64_t bucket_bytes)
{
    if (!optimizer)
        return tn_fail_no_optimizer("optimizer_set_distributed");
    if (bucket_bytes < 0)
        return tn_fail(TN_ERROR_ARGUMENT,
                       "optimizer_set_distributed: the bucket's size is below 0");
    if (!host && was_launched())
        return tn_fail(TN_ERROR_ARGUMENT,
                       "optimizer_set_distributed: call tn_distributed_start first");
    if (world.count == 1)
        return TN_OK;
    tn_status status = TN_OK;
    bool recording = tn_set_grad_mode(false);
    for (int i = 0; !status && i < optimizer->slot_count; i++) {
        tn_scope *scope = tn_scope_open();
        tn_tensor *parameter = optimizer->slots[i].parameter;
        status = tn_assign(parameter, tn_distributed_broadcast(parameter));
        tn_scope_close(scope);
    }
    tn_set_grad_mode(recording);
    if (!status)
        optimizer->bucket_bytes = bucket_bytes ? bucket_bytes : DEFAULT_BUCKET_BYTES;
    return status;
}
