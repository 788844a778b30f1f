/* softmax, log_softmax and label_loss over contiguous rows, and their gradients. */
#include "named.h"

#include <math.h>

enum { STEPS = 8 }; /* for an element */

typedef struct softmax_job {
    const cpu_row_loops *loops;
    int64_t length;
    const float *x, *grad;
    float *to;

    const int64_t *labels;
    int64_t ignored;
    int64_t grad_stride; /* 0 if the losses were reduced */
    float divisor;
} softmax_job;

/* Leaves exp(x - max) in `to`, and gives what turns that into probabilities. */
static cpu_affine exponentiate(const softmax_job *job, int64_t row)
{
    const float *x = job->x + row * job->length;
    const float top = job->loops->largest(x, job->length);
    const double total = job->loops->sum_of_exps(job->to + row * job->length, x, top, job->length);
    return cpu_scaling(0, (float)(1 / total));
}

/* What turns a row into log-probabilities. */
static cpu_affine logarithms_of(const softmax_job *job, const float *x)
{
    cpu_affine map = cpu_scaling(job->loops->largest(x, job->length), 1);
    map.bias.all = -logf((float)job->loops->sum_of_exps(NULL, x, map.centre, job->length));
    return map;
}

static void log_softmax_row(const void *context, int64_t row, cpu_workspace *space)
{
    (void)space;
    const softmax_job *job = context;
    const int64_t at = row * job->length;
    const cpu_affine map = logarithms_of(job, job->x + at);
    job->loops->affine(job->to + at, job->x + at, &map, job->length);
}

static void softmax_backward_row(const void *context, int64_t row, cpu_workspace *space)
{
    (void)space;
    const softmax_job *job = context;
    const int64_t at = row * job->length;
    job->loops->softmax_backward(job->to + at, job->grad + at, job->x + at, 1, job->length);
}

static void log_softmax_backward_row(const void *context, int64_t row, cpu_workspace *space)
{
    (void)space;
    const softmax_job *job = context;
    const int64_t at = row * job->length;
    job->loops->log_softmax_backward(job->to + at, job->grad + at, job->x + at, job->length);
}

/* The elements that the axes span, or 0 unless they are the last ones. No axes stand for all. */
static int64_t row_length(const tn_tensor *x, const tn_shape *axes)
{
    const int rank = tn_rank(x), first = axes->rank ? rank - axes->rank : 0;
    for (int i = 0; i < axes->rank; i++)
        if (axes->sizes[i] + (axes->sizes[i] < 0 ? rank : 0) < first)
            return 0;
    return cpu_span(x, first < 0 ? 0 : first, rank);
}

bool cpu_suits_softmax(const tn_op_call *call)
{
    const tn_tensor *x = call->inputs[call->input_count - 1];
    const int64_t length = row_length(x, &call->attributes[0].list);
    return length > 0 && !cpu_rows_are_short(tn_element_count(x) / length, length);
}

static tn_status run_rows(cpu_device *device, const tn_op_call *call, cpu_item run)
{
    tn_tensor *x = call->inputs[call->input_count - 1];
    softmax_job job = {device->isa->rows, row_length(x, &call->attributes[0].list),
                       .to = cpu_elements(call->outputs[0])};
    tn_status status = TN_OK;
    job.x = cpu_dense(x, &status);
    job.grad = call->input_count == 2 ? cpu_dense(call->inputs[0], &status) : NULL;
    if (status != TN_OK)
        return status;
    return cpu_run_items(device, tn_element_count(x) / cpu_greatest(job.length, 1),
                         STEPS * job.length, run, &job);
}

static void softmax_rows(const void *loops, const cpu_rows *rows)
{
    ((const cpu_row_loops *)loops)->softmax(rows);
}

tn_status cpu_softmax(cpu_device *device, const tn_op_call *call)
{
    tn_tensor *x = call->inputs[0];
    const int64_t length = cpu_greatest(row_length(x, &call->attributes[0].list), 1);
    tn_status status = TN_OK;
    const cpu_rows rows = {tn_element_count(x) / length, length, cpu_elements(call->outputs[0]),
                           cpu_dense(x, &status),        length, length};
    if (status == TN_OK)
        cpu_run_rows(rows, STEPS, softmax_rows, device->isa->rows);
    return status;
}

#define BY_ROWS(op) \
    tn_status cpu_##op(cpu_device *device, const tn_op_call *call) \
    { \
        return run_rows(device, call, op##_row); \
    }
BY_ROWS(log_softmax)
BY_ROWS(softmax_backward)
BY_ROWS(log_softmax_backward)

/* ---- label_loss ---- */

enum { LOGITS, LABELS, GRAD };
enum { REDUCTION, IGNORE_INDEX };

static void loss_row(const void *context, int64_t row, cpu_workspace *space)
{
    (void)space;
    const softmax_job *job = context;
    const float *x = job->x + row * job->length;
    job->to[row] = 0;
    if (job->labels[row] == job->ignored)
        return;
    const cpu_affine map = logarithms_of(job, x);
    job->to[row] = -(x[job->labels[row]] - map.centre + map.bias.all);
}

static void loss_backward_row(const void *context, int64_t row, cpu_workspace *space)
{
    (void)space;
    const softmax_job *job = context;
    const int64_t label = job->labels[row];
    const bool is_class = label >= 0 && label < job->length;
    float *to = job->to + row * job->length;
    cpu_affine map = exponentiate(job, row);
    map.weight.all = label == job->ignored ? 0 : job->grad[row * job->grad_stride] / job->divisor;
    const float excess = is_class ? to[label] * map.factor - 1 : 0;
    job->loops->affine(to, to, &map, job->length);
    if (is_class)
        to[label] = excess * map.weight.all;
}

bool cpu_suits_loss(const tn_op_call *call)
{
    const cpu_lines lines =
        cpu_lines_along(call->inputs[LOGITS], tn_rank(call->inputs[LOGITS]) > 1);
    /* Its lowering has more launches to pay for than softmax's. */
    return lines.inner == 1 && !cpu_rows_are_short(lines.outer / 6, lines.length) &&
           tn_dtype_of(call->inputs[LABELS]) != TN_UINT64;
}

static tn_status pose_loss(cpu_device *device, const tn_op_call *call, softmax_job *job)
{
    tn_tensor *logits = call->inputs[LOGITS], *labels = call->inputs[LABELS];
    const cpu_lines lines = cpu_lines_along(logits, tn_rank(logits) > 1);
    *job = (softmax_job){device->isa->rows, lines.length,
                         .ignored = call->attributes[IGNORE_INDEX].integer, .divisor = 1};
    tn_status status = TN_OK;
    job->x = cpu_dense(logits, &status);
    job->labels =
        cpu_dense(tn_dtype_of(labels) == TN_INT64 ? labels : tn_astype(labels, TN_INT64), &status);
    for (int64_t row = 0; status == TN_OK && row < lines.outer; row++)
        if (job->labels[row] != job->ignored && (uint64_t)job->labels[row] >= (uint64_t)job->length)
            status = tn_fail_index(job->labels[row], job->length);
    return status;
}

static int64_t count_labels(const softmax_job *job, int64_t rows)
{
    int64_t count = 0;
    for (int64_t row = 0; row < rows; row++)
        count += job->labels[row] != job->ignored;
    return count;
}

tn_status cpu_label_loss(cpu_device *device, const tn_op_call *call)
{
    const int64_t rows = tn_element_count(call->inputs[LABELS]);
    const int64_t reduction = call->attributes[REDUCTION].integer;
    softmax_job job;
    tn_status status = pose_loss(device, call, &job);
    if (status != TN_OK)
        return status;
    const bool each = reduction == TN_REDUCTION_NONE;
    job.to = cpu_dense(each ? call->outputs[0] : tn_empty(TN_SHAPE(rows), TN_FLOAT32), &status);
    if (status == TN_OK)
        status = cpu_run_items(device, rows, STEPS * job.length, loss_row, &job);
    if (status != TN_OK || each)
        return status;
    const double divisor = reduction == TN_REDUCTION_MEAN ? (double)count_labels(&job, rows) : 1;
    *(float *)cpu_elements(call->outputs[0]) = (float)(job.loops->sum(job.to, rows) / divisor);
    return TN_OK;
}

tn_status cpu_label_loss_backward(cpu_device *device, const tn_op_call *call)
{
    const int64_t rows = tn_element_count(call->inputs[LABELS]);
    softmax_job job;
    tn_status status = pose_loss(device, call, &job);
    if (status != TN_OK)
        return status;
    job.grad = cpu_dense(call->inputs[GRAD], &status);
    if (status != TN_OK)
        return status;
    job.to = cpu_elements(call->outputs[0]);
    job.grad_stride = call->attributes[REDUCTION].integer == TN_REDUCTION_NONE;
    if (call->attributes[REDUCTION].integer == TN_REDUCTION_MEAN)
        job.divisor = (float)cpu_greatest(count_labels(&job, rows), 1);
    return cpu_run_items(device, rows, STEPS * job.length, loss_backward_row, &job);
}
