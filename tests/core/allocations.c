/* Fails each host allocation of a training step in turn. The step must report it or give the right
 * value, and leak nothing. It replaces malloc, which rules out Criterion and the sanitizers. */
#include <tenon/tenon.h>

#include <stdio.h>
#include <stdlib.h>

void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t bytes);
void *__libc_realloc(void *block, size_t bytes);
void __libc_free(void *block);

static long until_failure = -1, live_blocks;
static bool keeps_failing, has_failed;

static bool grants(void)
{
    if (until_failure == 0) {
        has_failed = true;
        until_failure = keeps_failing ? 0 : -1;
        return false;
    }
    until_failure -= until_failure > 0;
    return true;
}

static void *counted(void *block)
{
    live_blocks += block != NULL;
    return block;
}

TN_API void *malloc(size_t bytes)
{
    return grants() ? counted(__libc_malloc(bytes)) : NULL;
}

TN_API void *calloc(size_t count, size_t bytes)
{
    return grants() ? counted(__libc_calloc(count, bytes)) : NULL;
}

TN_API void *realloc(void *block, size_t bytes)
{
    if (!block)
        return malloc(bytes);
    return grants() ? __libc_realloc(block, bytes) : NULL;
}

TN_API void free(void *block)
{
    live_blocks -= block != NULL;
    __libc_free(block);
}

static tn_tensor *total(tn_tensor *x)
{
    return tn_sum(x, TN_ALL_AXES, false);
}

static tn_tensor *loss_of(tn_tensor **parameters, tn_tensor *generator)
{
    tn_tensor *x = tn_uniform(generator, TN_SHAPE(6, 4), -1, 1, TN_FLOAT32);
    tn_tensor *labels = tn_randint(generator, TN_SHAPE(6), 0, 3), *halves[2], *slopes[2];
    x = tn_take(x, tn_permutation(generator, 6), 0);
    tn_tensor *hidden = tn_leaky_relu(tn_linear(x, parameters[0], parameters[1]), 0.1);
    tn_split(hidden, NULL, 2, 0, halves);
    tn_tensor *mixed = tn_log_base(tn_exp(tn_matmul(halves[0], halves[1])), parameters[1]);
    tn_tensor *loss = tn_add(tn_cross_entropy(hidden, labels, NULL), total(mixed));
    tn_grad(loss, parameters, 2, &(tn_grad_options){.create_graph = true}, slopes);
    return tn_add(loss, total(tn_square(slopes[0])));
}

static tn_status train(double *result)
{
    tn_scope *scope = tn_scope_open();
    tn_tensor *generator = tn_generator(1), *parameters[2];
    parameters[0] = tn_parameter(tn_uniform(generator, TN_SHAPE(3, 4), -1, 1, TN_FLOAT32));
    parameters[1] = tn_parameter(tn_uniform(generator, TN_SHAPE(3), 2, 3, TN_FLOAT16));
    tn_tensor *loss = loss_of(parameters, generator);
    tn_optimizer *optimizer;
    tn_status status = tn_adamw_new(parameters, 2, NULL, &optimizer);
    for (int pass = 0; !status && pass < 2; pass++)
        status = tn_backward(loss);
    if (!status)
        status = tn_optimizer_step(optimizer);
    if (!status)
        status = tn_item(total(tn_add(parameters[0], tn_grad_of(parameters[0]))), result);
    tn_optimizer_free(optimizer);
    tn_scope_close(scope);
    tn_device_trim(NULL);
    return status;
}

static bool survives_each_failure(double expected)
{
    has_failed = true;
    for (long position = 0; has_failed; position++) {
        long blocks = live_blocks;
        double result = 0;
        has_failed = false;
        until_failure = position;
        tn_status status = train(&result);
        until_failure = -1;
        if ((status ? status != TN_ERROR_MEMORY : result != expected) || live_blocks != blocks ||
            (position == 0 && !has_failed)) {
            fprintf(stderr, "allocation %ld: status %d, result %g for %g, %ld leaked: %s\n",
                    position, status, result, expected, live_blocks - blocks, tn_last_error());
            return false;
        }
    }
    return true;
}

int main(void)
{
    double expected = 0;
    if (tn_select_backend("ref") || train(&expected)) {
        fprintf(stderr, "%s\n", tn_last_error());
        return 1;
    }
    bool survives = survives_each_failure(expected);
    keeps_failing = true;
    return !(survives && survives_each_failure(expected));
}
