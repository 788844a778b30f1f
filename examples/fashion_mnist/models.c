/* A perceptron and a convolutional network. */
#include "models.h"

#include "dataset.h"

static tn_tensor *brightness(tn_tensor *bytes)
{
    return tn_divide(bytes, tn_scalar(255));
}

/* 784-256-128-10 at a width of 32. */
static void add_mlp(tn_layer *model, int64_t width)
{
    tn_function_layer(model, "scale", brightness);
    tn_linear_layer(model, "fc1", PIXELS, 8 * width, NULL);
    tn_function_layer(model, "relu1", tn_relu);
    tn_linear_layer(model, "fc2", 8 * width, 4 * width, NULL);
    tn_function_layer(model, "relu2", tn_relu);
    tn_linear_layer(model, "fc3", 4 * width, CLASSES, NULL);
}

static tn_tensor *as_pictures(tn_tensor *bytes)
{
    return tn_reshape(brightness(bytes), TN_SHAPE(-1, 1, SIDE, SIDE));
}

/* The two commute, and in this order the ReLU has a quarter of the work. */
static tn_tensor *pool_and_relu(tn_tensor *x)
{
    return tn_relu(tn_max_pool2d(x, TN_SHAPE(2), NULL));
}

static tn_tensor *as_rows(tn_tensor *x)
{
    return tn_flatten_2d(x, 1);
}

/* Channels 1-32-64, and then 3136-128-10, at a width of 32. */
static void add_cnn(tn_layer *model, int64_t width)
{
    const tn_conv_options padded = {.padding = TN_SHAPE(1)};
    tn_function_layer(model, "scale", as_pictures);
    tn_conv_layer(model, "conv1", 1, width, TN_SHAPE(3, 3), true, &padded);
    tn_function_layer(model, "pool1", pool_and_relu);
    tn_conv_layer(model, "conv2", width, 2 * width, TN_SHAPE(3, 3), true, &padded);
    tn_function_layer(model, "pool2", pool_and_relu);
    tn_function_layer(model, "flatten", as_rows);
    tn_linear_layer(model, "fc1", 2 * width * (PIXELS / 16), 4 * width, NULL);
    tn_function_layer(model, "relu", tn_relu);
    tn_linear_layer(model, "fc2", 4 * width, CLASSES, NULL);
}

const architecture architectures[] = {{"mlp", add_mlp, 10, 1e-3}, {"cnn", add_cnn, 5, 2e-3}, {0}};
