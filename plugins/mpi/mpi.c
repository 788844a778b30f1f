/* All-reduce and broadcast over the processes of an MPI job, as ops. A GPU's tensors travel through
 * host memory, so any build of MPI will do. */
#include <tenon/author.h>

#include <mpi.h>

#include <inttypes.h>

/* MPI counts elements in an int. */
enum { PIECE = 1 << 28 };

/* ---- The job ---- */

/* The plugin's own copy of the world, which keeps its messages apart from the host program's. */
static MPI_Comm job;
static bool in_job, started_here;

static tn_status check(int code, const char *action)
{
    if (code == MPI_SUCCESS)
        return TN_OK;
    char reason[MPI_MAX_ERROR_STRING] = "";
    int length;
    MPI_Error_string(code, reason, &length);
    return tn_fail(TN_ERROR_DEVICE, "MPI could not %s: %s", action, reason);
}

static tn_status join(void)
{
    int started, finished, threads;
    MPI_Initialized(&started);
    MPI_Finalized(&finished);
    if (finished)
        return tn_fail(TN_ERROR_ARGUMENT, "the job has finished, and MPI cannot start again");
    if (in_job)
        return TN_OK;
    tn_status status =
        started ? TN_OK
                : check(MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &threads), "start");
    started_here |= !started;
    if (!status)
        status = check(MPI_Comm_dup(MPI_COMM_WORLD, &job), "make a communicator");
    if (!status)
        status = check(MPI_Comm_set_errhandler(job, MPI_ERRORS_RETURN), "have errors returned");
    in_job = !status;
    return status;
}

/* ---- mpi.world and mpi.finish ---- */

static tn_status world_infer(const tn_op_call *call, tn_inference *inference)
{
    (void)call;
    inference->outputs[0].dtype = TN_INT32;
    inference->outputs[0].shape = TN_SHAPE(3);
    return TN_OK;
}

static tn_status world_run(const tn_op_call *call)
{
    int32_t figures[3];
    MPI_Comm machine;
    tn_status status = join();
    if (!status)
        status = check(MPI_Comm_split_type(job, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine),
                       "find the ranks of this machine");
    if (status)
        return status;
    MPI_Comm_rank(job, &figures[0]);
    MPI_Comm_size(job, &figures[1]);
    MPI_Comm_rank(machine, &figures[2]);
    MPI_Comm_free(&machine);
    return tn_write(call->outputs[0], figures, TN_LENGTH(figures), TN_INT32);
}

static tn_status finish_infer(const tn_op_call *call, tn_inference *inference)
{
    (void)call;
    inference->outputs[0].dtype = TN_BOOL;
    return TN_OK;
}

/* MPI is left running if the host program started it. */
static tn_status finish_run(const tn_op_call *call)
{
    bool was_in_job = in_job;
    tn_status status = in_job ? check(MPI_Barrier(job), "wait for the other ranks") : TN_OK;
    if (!status && in_job)
        status = check(MPI_Comm_free(&job), "free its communicator");
    if (!status && in_job && started_here)
        status = check(MPI_Finalize(), "finish");
    in_job = false;
    return status ? status : tn_write(call->outputs[0], &was_in_job, 1, TN_BOOL);
}

/* ---- mpi.all_reduce and mpi.broadcast ---- */

static tn_status same_infer(const tn_op_call *call, tn_inference *inference)
{
    inference->outputs[0].dtype = tn_dtype_of(call->inputs[0]);
    inference->outputs[0].shape = tn_shape_of(call->inputs[0]);
    return TN_OK;
}

static MPI_Datatype type_of(tn_dtype dtype)
{
    const MPI_Datatype types[TN_DTYPE_END] = {
        [TN_BOOL] = MPI_UINT8_T,    [TN_INT8] = MPI_INT8_T,     [TN_INT16] = MPI_INT16_T,
        [TN_INT32] = MPI_INT32_T,   [TN_INT64] = MPI_INT64_T,   [TN_UINT8] = MPI_UINT8_T,
        [TN_UINT16] = MPI_UINT16_T, [TN_UINT32] = MPI_UINT32_T, [TN_UINT64] = MPI_UINT64_T,
        [TN_FLOAT32] = MPI_FLOAT,   [TN_FLOAT64] = MPI_DOUBLE};
    return types[dtype];
}

/* Works in place, on one piece. */
typedef tn_status (*collective)(const tn_op_call *call, void *data, int count, MPI_Datatype type);

/* Vector units may saturate a sum of narrow integers where it should wrap, so those travel wide,
 * as the half types do. */
static tn_dtype dtype_to_send(tn_dtype dtype)
{
    if (tn_dtype_in(dtype, TN_HALVES))
        return TN_FLOAT32;
    return tn_dtype_size(dtype) < sizeof(int32_t) ? TN_INT32 : dtype;
}

static tn_status exchange(const tn_op_call *call, collective run)
{
    tn_tensor *result = call->outputs[0];
    tn_dtype sent = dtype_to_send(tn_dtype_of(result));
    int64_t count = tn_element_count(result), size = (int64_t)tn_dtype_size(sent);
    tn_status status = join();
    if (status || count == 0)
        return status;
    void *data;
    bool direct =
        sent == tn_dtype_of(result) && tn_host_data(result, TN_ACCESS_WRITE, &data) == TN_OK;
    if (!direct)
        status = tn_host_scratch(call, (size_t)(count * size), &data);
    if (!status)
        status = tn_read(call->inputs[0], data, count, sent);
    for (int64_t done = 0; !status && done < count; done += PIECE)
        status = run(call, (char *)data + done * size,
                     count - done < PIECE ? (int)(count - done) : PIECE, type_of(sent));
    return status || direct ? status : tn_write(result, data, count, sent);
}

static tn_status reduce_piece(const tn_op_call *call, void *data, int count, MPI_Datatype type)
{
    const MPI_Op operations[] = {MPI_SUM, MPI_PROD, MPI_MAX, MPI_MIN};
    MPI_Op operation = operations[call->attributes[0].integer];
    return check(MPI_Allreduce(MPI_IN_PLACE, data, count, type, operation, job), "reduce");
}

static tn_status broadcast_piece(const tn_op_call *call, void *data, int count, MPI_Datatype type)
{
    int64_t root = call->attributes[0].integer;
    int ranks;
    MPI_Comm_size(job, &ranks);
    if (root < 0 || root >= ranks)
        return tn_fail(TN_ERROR_ARGUMENT, "there is no rank %" PRId64 " among %d", root, ranks);
    return check(MPI_Bcast(data, count, type, (int)root, job), "broadcast");
}

static tn_status all_reduce_run(const tn_op_call *call)
{
    return exchange(call, reduce_piece);
}

static tn_status broadcast_run(const tn_op_call *call)
{
    return exchange(call, broadcast_piece);
}

/* As a kernel it makes its own copies, and so is no fallback to the host. */
static tn_status run_on_device(void *device, const tn_op_call *call)
{
    (void)device;
    return tn_op_definition(call->op)->reference(call);
}

/* ---- The records ---- */

static const tn_attribute_def device_attribute = {.name = "device", .type = TN_ATTRIBUTE_DEVICE};
static const tn_attribute_def root_attribute = {.name = "root", .type = TN_ATTRIBUTE_INTEGER};
static const tn_attribute_def operation_attribute = {
    .name = "operation",
    .type = TN_ATTRIBUTE_CHOICE,
    .choices = (const char *const[]){"sum", "prod", "max", "min", NULL}};

#define COLLECTIVE(attribute) \
    .attributes = &(attribute), .attribute_count = 1, .flags = TN_OP_EXTERNAL | TN_OP_CONSTANT

static const tn_op_def ops[] = {
    {.name = "mpi.all_reduce",
     .summary = "the sum, product, maximum or minimum of x over the ranks, element by element",
     COLLECTIVE(operation_attribute),
     .input_count = 1,
     .dtypes = TN_NUMBERS,
     .infer = same_infer,
     .reference = all_reduce_run},
    {.name = "mpi.broadcast",
     .summary = "the values that x has on the root rank",
     COLLECTIVE(root_attribute),
     .input_count = 1,
     .infer = same_infer,
     .reference = broadcast_run},
    {.name = "mpi.world",
     .summary = "this rank, the number of ranks, and this rank among those of its machine",
     COLLECTIVE(device_attribute),
     .infer = world_infer,
     .reference = world_run},
    {.name = "mpi.finish",
     .summary = "waits for all ranks and leaves the job; gives whether it was in one",
     COLLECTIVE(device_attribute),
     .infer = finish_infer,
     .reference = finish_run},
};

static const tn_named_kernel kernels[] = {
    {.op = "mpi.all_reduce", .backend = "cuda", .run = run_on_device},
    {.op = "mpi.broadcast", .backend = "cuda", .run = run_on_device}};

const tn_plugin *tn_plugin_entry(void)
{
    static const tn_plugin plugin = {TN_PLUGIN_HEADER, .ops = ops, .op_count = TN_LENGTH(ops),
                                     .kernels = kernels, .kernel_count = TN_LENGTH(kernels)};
    return &plugin;
}
