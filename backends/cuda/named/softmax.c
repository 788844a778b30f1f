/* Softmax, attention's weights and the loss of a label. */
#include "job.h"
#include "named.h"

#include <math.h>

/* The folds for the maximum and for the sum of the exponentials. */
#define SCALING_FOLDS 2

static uint32_t softmax_axes(const tn_op_call *call)
{
    const tn_shape *list = &call->attributes[0].list;
    uint32_t axes = list->rank ? 0 : CUDA_ALL_AXES;
    for (int i = 0; i < list->rank; i++)
        axes |= 1U << cuda_axis_of(call->inputs[0], list->sizes[i]);
    return axes;
}

/* A backward op has the gradient before the subject. */
static tn_status run_softmax(void *device, const tn_op_call *call, uint8_t options)
{
    bool backward = call->input_count == 2;
    const tn_tensor *x = call->inputs[backward];
    cuda_named_variant named = {backward ? CUDA_SOFTMAX_BACKWARD : CUDA_SOFTMAX, tn_dtype_of(x),
                                .options = options};
    cuda_job job;
    cuda_job_begin(&job, named, tn_shape_of(x), softmax_axes(call));
    cuda_job_bind(&job, SUBJECT, x, CUDA_ALL_AXES);
    cuda_job_bind(&job, GRADIENT, backward ? call->inputs[0] : NULL, CUDA_ALL_AXES);
    cuda_job_bind(&job, RESULT, call->outputs[0], CUDA_ALL_AXES);
    return cuda_job_run_rows(device, &job, backward ? 1 : SCALING_FOLDS, true);
}

tn_status cuda_named_softmax(void *device, const tn_op_call *call)
{
    return run_softmax(device, call, 0);
}

tn_status cuda_named_softmax_backward(void *device, const tn_op_call *call)
{
    return run_softmax(device, call, 0);
}

tn_status cuda_named_log_softmax(void *device, const tn_op_call *call)
{
    return run_softmax(device, call, LOGARITHM);
}

tn_status cuda_named_log_softmax_backward(void *device, const tn_op_call *call)
{
    return run_softmax(device, call, LOGARITHM);
}

tn_status cuda_named_attention_weights(void *device, const tn_op_call *call)
{
    enum { IS_CAUSAL, OFFSET, SCALE };
    const tn_tensor *scores = call->inputs[0], *mask = call->inputs[1];
    int last = tn_rank(scores) - 1;
    bool causal = call->attributes[IS_CAUSAL].integer;
    double scale = call->attributes[SCALE].number;
    cuda_named_variant named = {CUDA_ATTENTION_WEIGHTS, tn_dtype_of(scores),
                                .other_dtype = mask ? tn_dtype_of(mask) : TN_BOOL,
                                .options = mask ? MASKED : 0};
    cuda_job job;
    cuda_job_begin(&job, named, tn_shape_of(scores), 1U << last);
    cuda_job_bind(&job, SUBJECT, scores, CUDA_ALL_AXES);
    cuda_job_bind(&job, MASK, mask, CUDA_ALL_AXES);
    cuda_job_bind(&job, RESULT, call->outputs[0], CUDA_ALL_AXES);
    if (causal) {
        cuda_job_count_along(&job, DOWN, last - 1);
        cuda_job_count_along(&job, ACROSS, last);
    }
    job.immediates[SCORE_SCALE].float64 = isnan(scale) ? 1 : scale;
    job.immediates[CAUSAL_OFFSET].int64 = causal ? call->attributes[OFFSET].integer : INT64_MAX;
    return cuda_job_run_rows(device, &job, SCALING_FOLDS, true);
}

/* ---- label_loss, of (logits, labels) and, backward, the gradient ---- */

enum { REDUCTION, IGNORE_INDEX };

static tn_tensor *labels_of(const tn_op_call *call)
{
    tn_tensor *labels = call->inputs[1];
    if (tn_dtype_of(labels) == TN_UINT64) /* a huge one must not wrap into range */
        labels = tn_minimum(labels, tn_scalar_int(INT64_MAX));
    return tn_dtype_of(labels) == TN_INT64 ? labels : tn_astype(labels, TN_INT64);
}

static void begin_with_labels(cuda_job *job, cuda_method method, const tn_op_call *call,
                              tn_shape shape, uint32_t inner)
{
    cuda_job_begin(job, (cuda_named_variant){method, .dtype = tn_dtype_of(call->inputs[0])}, shape,
                   inner);
    job->immediates[IGNORED_LABEL].int64 = call->attributes[IGNORE_INDEX].integer;
    job->immediates[TAKES_MEAN].int64 = call->attributes[REDUCTION].integer == TN_REDUCTION_MEAN;
}

/* A row for each label. */
static void begin_on_logits(cuda_job *job, cuda_method method, const tn_op_call *call,
                            const tn_tensor *labels)
{
    const tn_tensor *logits = call->inputs[0];
    int classes = tn_rank(logits) > 1;
    begin_with_labels(job, method, call, tn_shape_of(logits), 1U << classes);
    cuda_job_bind(job, SUBJECT, logits, CUDA_ALL_AXES);
    cuda_job_bind(job, LABELS, labels, ~job->inner);
    cuda_job_count_along(job, ACROSS, classes);
    job->label_limit = tn_size(logits, classes);
}

/* Reduces the losses or, if they are NULL, counts the labels. */
static tn_status run_total(void *device, const tn_op_call *call, const tn_tensor *labels,
                           const tn_tensor *losses, const tn_tensor *total)
{
    cuda_job job;
    begin_with_labels(&job, CUDA_LABEL_TOTAL, call, tn_shape_of(labels), CUDA_ALL_AXES);
    cuda_job_bind(&job, SUBJECT, losses, CUDA_ALL_AXES);
    cuda_job_bind(&job, LABELS, labels, CUDA_ALL_AXES);
    cuda_job_bind(&job, losses ? RESULT : LABEL_COUNT, total, 0);
    return cuda_job_run_rows(device, &job, 1, false);
}

tn_status cuda_named_label_loss(void *device, const tn_op_call *call)
{
    bool each = call->attributes[REDUCTION].integer == TN_REDUCTION_NONE;
    const tn_tensor *labels = labels_of(call), *losses = call->outputs[0];
    if (!each)
        losses = tn_empty(tn_shape_of(call->inputs[1]), cuda_number_dtype(tn_dtype_of(losses)));
    cuda_job job;
    begin_on_logits(&job, CUDA_LABEL_LOSS, call, labels);
    cuda_job_bind(&job, RESULT, losses, ~job.inner);
    job.named.other_dtype = tn_dtype_of(losses);
    tn_status status = cuda_job_run_rows(device, &job, SCALING_FOLDS, false);
    return status != TN_OK || each ? status
                                   : run_total(device, call, labels, losses, call->outputs[0]);
}

tn_status cuda_named_label_loss_backward(void *device, const tn_op_call *call)
{
    const tn_tensor *labels = labels_of(call), *count = NULL;
    if (call->attributes[REDUCTION].integer == TN_REDUCTION_MEAN)
        count = tn_empty(TN_RANK0, cuda_number_dtype(tn_dtype_of(call->outputs[0])));
    cuda_job job;
    begin_on_logits(&job, CUDA_LABEL_LOSS_BACKWARD, call, labels);
    cuda_job_bind(&job, GRADIENT, call->inputs[2], ~job.inner);
    cuda_job_bind(&job, LABEL_COUNT, count, 0);
    cuda_job_bind(&job, RESULT, call->outputs[0], CUDA_ALL_AXES);
    if (count && job.status == TN_OK)
        job.status = run_total(device, call, labels, NULL, count);
    return cuda_job_run_rows(device, &job, SCALING_FOLDS, true);
}
