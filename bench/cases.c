/* Tenon's side of each case. One is a row of the table here and an entry in each peer's table. */
#include "cases.h"
#include "gpt_cases.h"
#include "plugin_cases.h"
#include "sparse_cases.h"

#include <math.h>

static tn_status add_input(workload *work, tn_tensor *input)
{
    work->inputs[work->input_count++] = input;
    return tn_status_of(input);
}

static tn_tensor *draw(workload *work, tn_shape shape, double bound)
{
    return tn_uniform(work->generator, shape, -bound, bound, TN_FLOAT32);
}

static tn_status one_matrix(workload *work, const int64_t *sizes)
{
    return add_input(work, draw(work, TN_SHAPE(sizes[0], sizes[1]), 2));
}

static tn_status two_matrices(workload *work, const int64_t *sizes)
{
    tn_status status = one_matrix(work, sizes);
    return status == TN_OK ? one_matrix(work, sizes) : status;
}

static tn_status two_matrices_and_row(workload *work, const int64_t *sizes)
{
    tn_status status = two_matrices(work, sizes);
    return status == TN_OK ? add_input(work, draw(work, TN_SHAPE(sizes[1]), 2)) : status;
}

static tn_status matrix_and_two_rows(workload *work, const int64_t *sizes)
{
    tn_status status = one_matrix(work, sizes);
    for (int row = 0; status == TN_OK && row < 2; row++)
        status = add_input(work, draw(work, TN_SHAPE(sizes[1]), 2));
    return status;
}

/* sizes: M, K, N */
static tn_status factors(workload *work, const int64_t *sizes)
{
    tn_status status = one_matrix(work, sizes);
    return status == TN_OK ? one_matrix(work, sizes + 1) : status;
}

static tn_status bfloat16_factors(workload *work, const int64_t *sizes)
{
    tn_status status = factors(work, sizes);
    for (int i = 0; i < work->input_count; i++)
        work->inputs[i] = tn_astype(work->inputs[i], TN_BFLOAT16);
    return status;
}

/* A weight (out, ...) and its bias, within the bound that PyTorch's layers start with. */
static tn_status add_layer(workload *work, tn_shape shape)
{
    double fan_in = 1;
    for (int axis = 1; axis < shape.rank; axis++)
        fan_in *= (double)shape.sizes[axis];
    tn_status status = add_input(work, tn_parameter(draw(work, shape, 1 / sqrt(fan_in))));
    tn_tensor *bias = draw(work, TN_SHAPE(shape.sizes[0]), 1 / sqrt(fan_in));
    return status == TN_OK ? add_input(work, tn_parameter(bias)) : status;
}

/* sizes: the batch, then four widths. Inputs: images, labels, each layer's weight and bias. */
static tn_status mlp_inputs(workload *work, const int64_t *sizes)
{
    tn_status status = one_matrix(work, sizes);
    if (status == TN_OK)
        status = add_input(work, tn_randint(work->generator, TN_SHAPE(sizes[0]), 0, sizes[4]));
    for (int layer = 1; status == TN_OK && layer <= 3; layer++)
        status = add_layer(work, TN_SHAPE(sizes[layer + 1], sizes[layer]));
    return status == TN_OK ? tn_adamw_new(work->inputs + 2, 6, NULL, &work->optimizer) : status;
}

/* sizes: the batch, the images' side, the channels of two convolutions, and the hidden width */
static tn_status cnn_inputs(workload *work, const int64_t *sizes)
{
    int64_t side = sizes[1], pooled = sizes[3] * (side / 4) * (side / 4);
    tn_shape weights[] = {TN_SHAPE(sizes[2], 1, 3, 3), TN_SHAPE(sizes[3], sizes[2], 3, 3),
                          TN_SHAPE(sizes[4], pooled), TN_SHAPE(10, sizes[4])};
    tn_status status = add_input(work, draw(work, TN_SHAPE(sizes[0], 1, side, side), 2));
    if (status == TN_OK)
        status = add_input(work, tn_randint(work->generator, TN_SHAPE(sizes[0]), 0, 10));
    for (int layer = 0; status == TN_OK && layer < 4; layer++)
        status = add_layer(work, weights[layer]);
    return status == TN_OK ? tn_adamw_new(work->inputs + 2, 8, NULL, &work->optimizer) : status;
}

static tn_tensor *copy(workload *work)
{
    return tn_copy(work->inputs[0]);
}

static tn_tensor *tiny(workload *work)
{
    tn_tensor *sum = work->inputs[0];
    for (int i = 0; i < 1000; i++)
        sum = tn_add(sum, work->inputs[1]);
    return sum;
}

static tn_tensor *add(workload *work)
{
    return tn_add(work->inputs[0], work->inputs[1]);
}

static tn_tensor *multiply(workload *work)
{
    return tn_multiply(work->inputs[0], work->inputs[1]);
}

static tn_tensor *chain(workload *work)
{
    tn_tensor *x = work->inputs[0], *y = work->inputs[1], *z = work->inputs[2];
    tn_tensor *gated = tn_multiply(tn_tanh(tn_add(tn_multiply(x, y), z)), tn_sigmoid(x));
    return tn_add(gated, tn_divide(tn_relu(y), tn_scalar(2)));
}

static tn_tensor *transpose(workload *work)
{
    return tn_contiguous(tn_matrix_transpose(work->inputs[0]));
}

static tn_tensor *sum0(workload *work)
{
    return tn_sum(work->inputs[0], TN_AXES(0), false);
}

static tn_tensor *softmax(workload *work)
{
    return tn_softmax(work->inputs[0], TN_AXES(-1));
}

static tn_tensor *layer_norm(workload *work)
{
    tn_tensor **in = work->inputs;
    return tn_layer_norm(in[0], TN_SHAPE(tn_size(in[0], 1)), in[1], in[2], 1e-5);
}

static tn_tensor *matmul(workload *work)
{
    return tn_matmul(work->inputs[0], work->inputs[1]);
}

/* The rest of a training step. The second input holds the labels. */
static tn_tensor *learn_from(workload *work, tn_tensor *logits)
{
    tn_tensor *loss = tn_cross_entropy(logits, work->inputs[1], NULL);
    tn_status status = tn_backward(loss);
    if (status == TN_OK)
        status = tn_optimizer_step(work->optimizer);
    if (status == TN_OK)
        status = tn_optimizer_zero_grad(work->optimizer);
    return status == TN_OK ? loss : tn_error(status);
}

static tn_tensor *mlp(workload *work)
{
    tn_tensor **in = work->inputs;
    tn_tensor *x = tn_relu(tn_linear(in[0], in[2], in[3]));
    x = tn_relu(tn_linear(x, in[4], in[5]));
    return learn_from(work, tn_linear(x, in[6], in[7]));
}

static tn_tensor *cnn(workload *work)
{
    tn_tensor **in = work->inputs, *x = in[0];
    const tn_conv_options padded = {.padding = TN_SHAPE(1)};
    for (int i = 2; i <= 4; i += 2)
        x = tn_max_pool2d(tn_relu(tn_conv2d(x, in[i], in[i + 1], &padded)), TN_SHAPE(2), NULL);
    x = tn_relu(tn_linear(tn_flatten_2d(x, 1), in[6], in[7]));
    return learn_from(work, tn_linear(x, in[8], in[9]));
}

/* ---- Files, in the working directory. NumPy's side reads the same ones. ---- */

static tn_status npy_file(workload *work, const int64_t *sizes)
{
    return tn_save("matrix.npy", draw(work, TN_SHAPE(sizes[0], sizes[1]), 2), NULL);
}

static tn_tensor *load_npy(workload *work)
{
    (void)work;
    return tn_load("matrix.npy", NULL);
}

typedef struct table {
    FILE *file;
    int64_t width, count;
    bool as_savetxt;
} table;

static void write_cell(void *context, void *element)
{
    table *t = context;
    fprintf(t->file, t->as_savetxt ? "%.18e" : "%.4f", *(double *)element);
    putc(++t->count % t->width == 0 ? '\n' : t->as_savetxt ? ' ' : ',', t->file);
}

/* sizes: rows, columns, and 1 for numpy.savetxt's form in place of a spreadsheet's */
static tn_status table_file(workload *work, const int64_t *sizes)
{
    table t = {fopen(sizes[2] ? "table.txt" : "table.csv", "w"), sizes[1], 0, sizes[2] != 0};
    if (!t.file)
        return tn_fail(TN_ERROR_FILE, "cannot create the table");
    tn_tensor *x = tn_uniform(work->generator, TN_SHAPE(sizes[0], sizes[1]), -99, 99, TN_FLOAT64);
    tn_status status = tn_for_each(x, TN_ACCESS_READ, write_cell, &t);
    return fclose(t.file) == 0 ? status : tn_fail(TN_ERROR_FILE, "cannot write the table");
}

static tn_tensor *load_txt(workload *work)
{
    (void)work;
    return tn_load("table.txt", &(tn_load_options){.table_dtype = TN_FLOAT32});
}

static tn_tensor *load_csv(workload *work)
{
    (void)work;
    return tn_load("table.csv", &(tn_load_options){.table_dtype = TN_FLOAT32});
}

/* sizes: the number of weights, and the elements of each */
static tn_status model_file(workload *work, const int64_t *sizes)
{
    tn_archive *model = tn_archive_new();
    tn_tensor *weight = draw(work, TN_SHAPE(sizes[1]), 2);
    tn_status status = tn_archive_put(model, "bias", draw(work, TN_SHAPE(16), 2));
    for (int i = 0; status == TN_OK && i < sizes[0]; i++) {
        char name[32];
        snprintf(name, sizeof name, "layers.%d.weight", i);
        status = tn_archive_put(model, name, weight);
    }
    if (status == TN_OK)
        status = tn_archive_save("model.safetensors", model, NULL);
    tn_archive_free(model);
    return status;
}

static tn_tensor *open_safetensors(workload *work)
{
    (void)work;
    return tn_load("model.safetensors", &(tn_load_options){.name = "bias"});
}

/* On a GPU a matrix is 256 MiB, five times an H100's L2 cache. */
/* clang-format off */
#define GPU_MATRIX {{8192, 8192}, {8191, 8195}}
#define CPU_ROWS {{4096, 1024}, {4095, 1027}}
#define GPU_ROWS {{65536, 1024}, {65535, 1027}}
#define SMALL_VECTOR {{1, 16}, {1, 17}}
#define SPARSE_SIZES(width, odd_width) {{100000, 1000000, width}, {100003, 999983, odd_width}}
#define MLP_SIZES {{128, 784, 256, 128, 10}, {127, 785, 255, 129, 11}}
#define CNN_SIZES {{128, 28, 32, 64, 128}, {127, 29, 33, 63, 129}}

const bench_case bench_cases[] = {
    {"copy", one_matrix, copy, true, .gpu = GPU_MATRIX},
    {"tiny", two_matrices, tiny, false, .cpu = SMALL_VECTOR, .gpu = SMALL_VECTOR},
    {"add", two_matrices, add, true, .cpu = {{4096, 4096}, {4095, 4099}}, .gpu = GPU_MATRIX},
    {"chain", two_matrices_and_row, chain, true, .cpu = {{2048, 2048}, {2047, 2051}}, .gpu = GPU_MATRIX,
     .compiled = true},
    {"transpose", one_matrix, transpose, true, .cpu = {{4096, 4096}, {4095, 4099}}, .gpu = GPU_MATRIX},
    {"sum0", one_matrix, sum0, true, .cpu = {{4096, 4096}, {4095, 4099}}, .gpu = GPU_MATRIX},
    {"softmax", one_matrix, softmax, true, .cpu = CPU_ROWS, .gpu = GPU_ROWS},
    {"layer_norm", matrix_and_two_rows, layer_norm, true, .cpu = CPU_ROWS, .gpu = GPU_ROWS},
    {"matmul", factors, matmul, false, .cpu = {{1024, 1024, 1024}, {1023, 1027, 1021}},
     .gpu = {{4096, 4096, 4096}, {4095, 4099, 4093}}},
    {"matmul_bfloat16", bfloat16_factors, matmul, false,
     .gpu = {{8192, 8192, 8192}, {8191, 8195, 8189}}},
    {"mlp", mlp_inputs, mlp, false, .cpu = MLP_SIZES, .gpu = MLP_SIZES, .compiled = true},
    {"cnn", cnn_inputs, cnn, false, .cpu = CNN_SIZES, .gpu = CNN_SIZES, .compiled = true},
    {"gpt_small", gpt_training_inputs, gpt_training_step, false, .compiled = true,
     .cpu = {{16, 128, 256, 128, 4, 4, 128}, {15, 129, 257, 129, 4, 3, 129}}},
    {"gpt2", gpt_training_inputs, gpt_training_step, false, .compiled = true,
     .cpu = {{4, 64, 50257, 1024, 12, 12, 768}, {3, 85, 50257, 1023, 12, 11, 759}}},
    {"gpt2_decode", gpt_decoding_inputs, gpt_decoding_step, false, .compiled = true,
     .cpu = {{1, 127, 50257, 1024, 12, 12, 768}, {1, 128, 50257, 1023, 12, 11, 759}}},
    {"swiglu", two_matrices, swiglu, true, .cpu = {{1024, 4096}, {1023, 4099}}, .gpu = GPU_MATRIX},
    {"swiglu_backward", swiglu_backward_inputs, swiglu_backward, false,
     .cpu = {{1024, 4096}, {1023, 4099}}, .gpu = GPU_MATRIX},
    {"plugin_call", plugin_call_inputs, plugin_call, false, .cpu = SMALL_VECTOR, .gpu = SMALL_VECTOR},
    {"sparse_add", two_sparse_matrices, add, false, .cpu = SPARSE_SIZES(0, 0)},
    {"sparse_multiply", two_sparse_matrices, multiply, false, .cpu = SPARSE_SIZES(0, 0)},
    {"sparse_matmul", sparse_factors, matmul, false, .cpu = SPARSE_SIZES(64, 27)},
    {"sparse_matvec", sparse_factors, matmul, false, .cpu = SPARSE_SIZES(0, 0)},
    {"load_npy", npy_file, load_npy, false, .cpu = {{4096, 4096}, {4095, 4099}}},
    {"load_txt", table_file, load_txt, false, .cpu = {{4096, 64, 1}, {4099, 63, 1}}},
    {"load_csv", table_file, load_csv, false, .cpu = {{4096, 64}, {4099, 63}}},
    {"open_safetensors", model_file, open_safetensors, false,
     .cpu = {{160, 781250}, {161, 776399}}},
};
/* clang-format on */

const int bench_case_count = sizeof bench_cases / sizeof *bench_cases;
