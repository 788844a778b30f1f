/* The layers that are one op each: linear, embedding, convolution, the norms and dropout. */
#include "nn/layer.h"

#include <inttypes.h>
#include <math.h>

static const tn_init zeros = {TN_INIT_CONSTANT, 0}, ones = {TN_INIT_CONSTANT, 1};

static tn_init within_fan(double fan_in)
{
    return (tn_init){TN_INIT_UNIFORM, fan_in > 0 ? 1 / sqrt(fan_in) : 0};
}

/* An operand of a product, in the layer's precision. NULL gives NULL. */
static tn_tensor *narrowed(const tn_layer *layer, tn_tensor *x)
{
    return x && layer->precision ? tn_convert(x, layer->precision) : x;
}

/* ---- Linear ---- */

tn_tensor *tn_project(const tn_layer *layer, const tn_projection *projection, tn_tensor *x)
{
    x = narrowed(layer, x);
    tn_tensor *weight = narrowed(layer, tn_weight_value(projection->weight));
    tn_tensor *bias = narrowed(layer, tn_weight_value(projection->bias));
    if (!projection->transposed)
        return tn_linear(x, weight, bias);
    /* Unlike tn_linear of a transposed view, this gives the gradient in the weight's layout. */
    return bias ? tn_add(tn_matmul(x, weight), bias) : tn_matmul(x, weight);
}

static tn_tensor *linear_forward(void *context, tn_layer *layer, tn_tensor *x,
                                 const tn_forward_options *options)
{
    (void)options;
    return tn_project(layer, context, x);
}

tn_layer *tn_linear_layer(tn_layer *parent, const char *name, int64_t in, int64_t out,
                          const tn_linear_layer_options *options)
{
    tn_layer *layer = tn_add_layer(parent, name, linear_forward, sizeof(tn_projection));
    if (!layer)
        return tn_made(parent, NULL);
    if (TN_CHECK_RESERVED(tn_linear_layer_options, options))
        return tn_fail_model(layer, TN_ERROR_ARGUMENT);
    tn_projection *self = layer->context;
    tn_init init = within_fan((double)in);
    self->transposed = options && options->transposed;
    self->weight = tn_add_weight(layer, "weight",
                                 self->transposed ? TN_SHAPE(in, out) : TN_SHAPE(out, in), init);
    if (!options || !options->no_bias)
        self->bias = tn_add_weight(layer, "bias", TN_SHAPE(out), init);
    return tn_made(parent, layer);
}

/* ---- Embedding ---- */

typedef struct embedding {
    tn_weight *weight;
    int64_t padding_index;
} embedding;

static tn_tensor *embedding_forward(void *context, tn_layer *layer, tn_tensor *x,
                                    const tn_forward_options *options)
{
    (void)layer, (void)options;
    const embedding *self = context;
    return tn_embedding(x, tn_weight_value(self->weight), self->weight->zero_row);
}

tn_layer *tn_embedding_layer(tn_layer *parent, const char *name, int64_t count, int64_t width,
                             const int64_t *padding_index)
{
    tn_layer *layer = tn_add_layer(parent, name, embedding_forward, sizeof(embedding));
    if (!layer)
        return tn_made(parent, NULL);
    embedding *self = layer->context;
    self->weight =
        tn_add_weight(layer, "weight", TN_SHAPE(count, width), (tn_init){TN_INIT_NORMAL, 1});
    if (!self->weight || !padding_index)
        return tn_made(parent, layer);
    if (*padding_index < -count || *padding_index >= count)
        return tn_fail_model(layer,
                             tn_fail(TN_ERROR_INDEX,
                                     "the padding index %" PRId64 " is outside %" PRId64 " rows",
                                     *padding_index, count));
    self->padding_index = *padding_index;
    self->weight->zero_row = &self->padding_index;
    return layer;
}

/* ---- Convolution ---- */

typedef struct convolution {
    tn_weight *weight, *bias;
    tn_conv_options options;
} convolution;

static tn_tensor *conv_forward(void *context, tn_layer *layer, tn_tensor *x,
                               const tn_forward_options *options)
{
    (void)options;
    const convolution *self = context;
    x = narrowed(layer, x);
    tn_tensor *weight = narrowed(layer, tn_weight_value(self->weight));
    tn_tensor *bias = narrowed(layer, tn_weight_value(self->bias));
    return (self->weight->shape.rank == 3 ? tn_conv1d : tn_conv2d)(x, weight, bias, &self->options);
}

static tn_status check_conv(int64_t in, int64_t out, tn_shape kernel, int64_t groups)
{
    if (kernel.rank != 1 && kernel.rank != 2)
        return tn_fail(TN_ERROR_SHAPE, "the kernel has %d sizes; it must have 1 or 2", kernel.rank);
    if (groups < 1 || in % groups || out % groups)
        return tn_fail(TN_ERROR_SHAPE,
                       "%" PRId64 " groups do not divide %" PRId64 " and %" PRId64 " channels",
                       groups, in, out);
    return TN_OK;
}

tn_layer *tn_conv_layer(tn_layer *parent, const char *name, int64_t in, int64_t out,
                        tn_shape kernel, bool bias, const tn_conv_options *options)
{
    tn_layer *layer = tn_add_layer(parent, name, conv_forward, sizeof(convolution));
    if (!layer)
        return tn_made(parent, NULL);
    convolution *self = layer->context;
    self->options = options ? *options : (tn_conv_options){0};
    int64_t groups = self->options.groups ? self->options.groups : 1;
    tn_status status = TN_CHECK_RESERVED(tn_conv_options, options);
    if (status || (status = check_conv(in, out, kernel, groups)))
        return tn_fail_model(layer, status);
    tn_shape shape = {2 + kernel.rank, {out, in / groups, kernel.sizes[0], kernel.sizes[1]}};
    double fan_in = 1;
    for (int axis = 1; axis < shape.rank; axis++)
        fan_in *= (double)shape.sizes[axis];
    self->weight = tn_add_weight(layer, "weight", shape, within_fan(fan_in));
    if (bias)
        self->bias = tn_add_weight(layer, "bias", TN_SHAPE(out), within_fan(fan_in));
    return tn_made(parent, layer);
}

/* ---- Norms ---- */

typedef struct norm {
    tn_shape shape;
    double epsilon, momentum;
    tn_weight *weight, *bias, *running_mean, *running_var, *batches;
} norm;

/* Under mixed precision, a norm gives float32. */
static tn_tensor *widened(const tn_layer *layer, tn_tensor *x)
{
    return layer->precision ? tn_convert(x, tn_compute_dtype(x->dtype)) : x;
}

static tn_tensor *layer_norm_forward(void *context, tn_layer *layer, tn_tensor *x,
                                     const tn_forward_options *options)
{
    (void)options;
    const norm *self = context;
    return tn_layer_norm(widened(layer, x), self->shape, tn_weight_value(self->weight),
                         tn_weight_value(self->bias), self->epsilon);
}

static tn_tensor *rms_norm_forward(void *context, tn_layer *layer, tn_tensor *x,
                                   const tn_forward_options *options)
{
    (void)options;
    const norm *self = context;
    return tn_rms_norm(widened(layer, x), self->shape, tn_weight_value(self->weight),
                       self->epsilon);
}

static tn_tensor *batch_norm_forward(void *context, tn_layer *layer, tn_tensor *x,
                                     const tn_forward_options *options)
{
    (void)options;
    const norm *self = context;
    x = tn_batch_norm(widened(layer, x), tn_weight_value(self->running_mean),
                      tn_weight_value(self->running_var), tn_weight_value(self->weight),
                      tn_weight_value(self->bias), layer->training, self->momentum, self->epsilon);
    if (tn_failed(x) || !layer->training)
        return x;
    tn_tensor *batches = tn_weight_value(self->batches);
    tn_status status = tn_assign(batches, tn_add(batches, tn_scalar_int(1)));
    return status ? tn_error(status) : x;
}

static tn_status check_norm(const tn_norm_layer_options *options)
{
    if (options->epsilon >= 0 && options->momentum >= 0 && options->momentum <= 1)
        return TN_CHECK_RESERVED(tn_norm_layer_options, options);
    return tn_fail(TN_ERROR_ARGUMENT,
                   "epsilon, %g, is below 0, or the momentum, %g, outside [0, 1]", options->epsilon,
                   options->momentum);
}

/* NULL if it fails. */
static tn_layer *add_norm(tn_layer *parent, const char *name, tn_forward_function forward,
                          tn_shape shape, const tn_norm_layer_options *given)
{
    tn_layer *layer = tn_add_layer(parent, name, forward, sizeof(norm));
    if (!layer)
        return NULL;
    tn_norm_layer_options options = given ? *given : (tn_norm_layer_options){0};
    if (check_norm(&options)) {
        tn_fail_model(layer, TN_ERROR_ARGUMENT);
        return NULL;
    }
    bool is_rms = forward == rms_norm_forward;
    norm *self = layer->context;
    self->shape = shape;
    self->epsilon = options.epsilon > 0 ? options.epsilon : is_rms ? -1 : 1e-5;
    self->momentum = options.momentum > 0 ? options.momentum : 0.1;
    if (!options.no_weight)
        self->weight = tn_add_weight(layer, "weight", shape, ones);
    if (!options.no_weight && !options.no_bias && !is_rms)
        self->bias = tn_add_weight(layer, "bias", shape, zeros);
    return layer;
}

tn_layer *tn_layer_norm_layer(tn_layer *parent, const char *name, tn_shape shape,
                              const tn_norm_layer_options *options)
{
    return tn_made(parent, add_norm(parent, name, layer_norm_forward, shape, options));
}

tn_layer *tn_rms_norm_layer(tn_layer *parent, const char *name, tn_shape shape,
                            const tn_norm_layer_options *options)
{
    return tn_made(parent, add_norm(parent, name, rms_norm_forward, shape, options));
}

tn_layer *tn_batch_norm_layer(tn_layer *parent, const char *name, int64_t channels,
                              const tn_norm_layer_options *options)
{
    tn_shape shape = TN_SHAPE(channels);
    tn_layer *layer = add_norm(parent, name, batch_norm_forward, shape, options);
    if (!layer)
        return tn_made(parent, NULL);
    norm *self = layer->context;
    self->running_mean = tn_add_buffer(layer, "running_mean", shape, TN_FLOAT32, zeros);
    self->running_var = tn_add_buffer(layer, "running_var", shape, TN_FLOAT32, ones);
    self->batches = tn_add_buffer(layer, "num_batches_tracked", TN_RANK0, TN_INT64, zeros);
    return tn_made(parent, layer);
}

/* ---- Dropout ---- */

tn_status tn_check_dropout(double p)
{
    return p >= 0 && p <= 1
               ? TN_OK
               : tn_fail(TN_ERROR_ARGUMENT, "the dropout is %g; it must be from 0 to 1", p);
}

tn_tensor *tn_layer_dropout(const tn_layer *layer, tn_tensor *x, double p,
                            const tn_forward_options *options)
{
    if (!layer->training || p == 0 || tn_failed(x))
        return x;
    if (!options->generator)
        return tn_error(tn_fail(TN_ERROR_ARGUMENT,
                                "dropout needs a generator in the forward options; or turn it off "
                                "with tn_layer_set_training"));
    return tn_dropout(x, options->generator, p, true);
}

static tn_tensor *dropout_forward(void *context, tn_layer *layer, tn_tensor *x,
                                  const tn_forward_options *options)
{
    return tn_layer_dropout(layer, x, *(const double *)context, options);
}

tn_layer *tn_dropout_layer(tn_layer *parent, const char *name, double p)
{
    tn_layer *layer = tn_add_layer(parent, name, dropout_forward, sizeof p);
    if (!layer)
        return tn_made(parent, NULL);
    *(double *)layer->context = p;
    return tn_check_dropout(p) ? tn_fail_model(layer, TN_ERROR_ARGUMENT) : layer;
}
