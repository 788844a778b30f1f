/* A program that knows nothing of being checked. Each argument names something for it to compute.
 */
#include <tenon/tenon.h>

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static tn_tensor *generator;

static tn_tensor *drawn(tn_shape shape, double bound)
{
    return tn_uniform(generator, shape, -bound, bound, TN_FLOAT32);
}

static tn_tensor *layer(const char *label, tn_tensor *x, tn_tensor *weight)
{
    tn_scope *scope = tn_scope_open();
    tn_scope_label(scope, label);
    return tn_scope_return(scope, tn_relu(tn_linear(x, weight, NULL)));
}

/* Only the backward pass has a product of more than 64 terms: over the batch of 100. */
static tn_status train(void)
{
    tn_tensor *x = drawn(TN_SHAPE(100, 8), 1);
    tn_tensor *first = tn_parameter(drawn(TN_SHAPE(16, 8), 1));
    tn_tensor *second = tn_parameter(drawn(TN_SHAPE(4, 16), 1));
    tn_status status = TN_OK;
    for (int step = 0; !status && step < 3; step++)
        status =
            tn_backward(tn_sum(layer("head", layer("body", x, first), second), TN_ALL_AXES, false));
    return status;
}

static tn_status long_product(void)
{
    tn_tensor *a = drawn(TN_SHAPE(24, 3000), 1);
    return tn_status_of(tn_matmul(a, drawn(TN_SHAPE(3000, 40), 1)));
}

/* A recurrent network with so much gain that it is chaotic. */
static tn_status chaos(void)
{
    tn_tensor *weight = drawn(TN_SHAPE(48, 48), 1.5), *state = drawn(TN_SHAPE(8, 48), 1), *choice;
    int step = 0;
    do {
        state = tn_tanh(tn_matmul(state, weight));
        choice = tn_argmax(state, TN_AXES(1), false);
    } while (++step < 60);
    return tn_status_of(choice);
}

static tn_status exact(void)
{
    return tn_status_of(tn_add(drawn(TN_SHAPE(5), 1), tn_scalar(1)));
}

static tn_status not_finite(void)
{
    tn_tensor *x = tn_from_data((float[]){2, 0, -3}, TN_SHAPE(3), TN_FLOAT32);
    return tn_status_of(tn_exp(tn_sqrt(tn_reciprocal(x))));
}

static tn_status unseeded(void)
{
    float id = (float)getpid();
    return tn_status_of(tn_negative(tn_from_data(&id, TN_SHAPE(1), TN_FLOAT32)));
}

static tn_status choose_ref(void)
{
    return tn_select_backend("ref");
}

static tn_status in_a_child_too(void)
{
    pid_t child = fork();
    tn_status status = tn_status_of(tn_zeros(TN_SHAPE(2), TN_FLOAT32));
    if (child > 0)
        waitpid(child, NULL, 0);
    return status;
}

static tn_status die(void)
{
    raise(SIGKILL);
    return TN_OK;
}

static tn_status fail(void)
{
    return tn_fail(TN_ERROR_FILE, "there is no such file");
}

static tn_status run(const char *name)
{
    static const struct {
        const char *name;
        tn_status (*run)(void);
    } parts[] = {{"train", train},    {"product", long_product}, {"chaos", chaos},
                 {"exact", exact},    {"nan", not_finite},       {"unseeded", unseeded},
                 {"ref", choose_ref}, {"fork", in_a_child_too},  {"die", die},
                 {"fail", fail}};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        if (strcmp(name, parts[i].name) == 0)
            return parts[i].run();
    return tn_fail(TN_ERROR_ARGUMENT, "there is no part \"%s\"", name);
}

int main(int count, char **words)
{
    tn_status status = TN_OK;
    for (int i = 1; !status && i < count; i++) {
        tn_scope *scope = tn_scope_open();
        generator = strcmp(words[i], "ref") != 0 ? tn_generator(1) : NULL;
        status = run(words[i]);
        tn_scope_close(scope);
    }
    printf("watched: %s\n", status ? tn_last_error() : "done");
    return status ? 3 : EXIT_SUCCESS;
}
