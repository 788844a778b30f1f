/* What the suites of layers, optimisers and checkpoints share. */
#include "fixture.h"

#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

enum { MOST = 16 };
static tn_archive *values;
static tn_layer *models[MOST];
static tn_optimizer *optimizers[MOST];
static int model_count, optimizer_count;
static char scratch[PATH_MAX];

void nn_begin(void)
{
    open_scope();
    ASSERT_OK(tn_archive_open(getenv("TENON_EXPECTED"), NULL, &values));
}

void nn_end(void)
{
    for (int i = 0; i < MOST; i++) {
        tn_optimizer_free(optimizers[i]);
        tn_model_free(models[i]);
    }
    if (*scratch)
        unlink(scratch);
    tn_archive_free(values);
    close_scope();
}

tn_tensor *expected(const char *format, ...)
{
    char name[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name, sizeof name, format, arguments);
    va_end(arguments);
    return tn_copy(tn_archive_get(values, name));
}

void load_expected(tn_layer *model, const char *prefix)
{
    tn_archive *part = tn_archive_new();
    for (int i = 0; i < tn_archive_count(values); i++) {
        const char *name = tn_archive_name_at(values, i);
        if (strncmp(name, prefix, strlen(prefix)) == 0)
            ASSERT_OK(tn_archive_put(part, name, expected("%s", name)));
    }
    ASSERT_OK(tn_layer_take_state(model, part, &(tn_state_options){.prefix = prefix}));
    tn_archive_free(part);
}

const char *scratch_file(void)
{
    if (*scratch)
        return scratch;
    const char *folder = getenv("TMPDIR");
    snprintf(scratch, sizeof scratch, "%s/tenon-nn-XXXXXX.safetensors", folder ? folder : "/tmp");
    cr_assert_eq(close(mkstemps(scratch, (int)strlen(".safetensors"))), 0);
    return scratch;
}

tn_layer *new_model(void)
{
    cr_assert_lt(model_count, MOST);
    return models[model_count++] = tn_model_new();
}

tn_layer *language_model(tn_naming naming, double dropout)
{
    tn_transformer_layer_options block = {
        .attention = {.naming = naming, .is_causal = true, .dropout = dropout},
        .hidden = 16,
        .activation = TN_ACTIVATION_GELU,
        .norm_first = true,
        .dropout = dropout,
        .hidden_dropout = dropout};
    tn_layer *model = new_model();
    tn_embedding_layer(model, "tokens", VOCABULARY, 12, NULL);
    tn_layer *blocks = tn_sequence_layer(model, "blocks");
    for (int i = 0; i < 2; i++)
        tn_transformer_layer(blocks, NULL, 12, 3, &block);
    tn_layer_norm_layer(model, "norm", TN_SHAPE(12), NULL);
    tn_linear_layer(model, "head", 12, VOCABULARY, &(tn_linear_layer_options){.no_bias = true});
    ASSERT_OK(tn_layer_tie(model, "head.weight", "tokens.weight"));
    return model;
}

tn_tensor *language_loss(tn_layer *model, tn_tensor *text, tn_tensor *generator)
{
    tn_tensor *logits = tn_layer_forward(model, tn_slice(text, TN_CUTS(TN_WHOLE, TN_RANGE(0, -1))),
                                         &(tn_forward_options){.generator = generator});
    tn_tensor *next = tn_slice(text, TN_CUTS(TN_WHOLE, TN_RANGE(1, TN_END)));
    return tn_cross_entropy(tn_flatten(tn_astype(logits, TN_FLOAT32), 0, 1), tn_flatten(next, 0, 1),
                            NULL);
}

tn_optimizer *language_optimizer(tn_layer *model)
{
    tn_adam_options options = TN_ADAMW_DEFAULTS;
    options.rate = 0.01;
    options.weight_decay = 0.1;
    tn_parameter_filter filter = {.least_rank = 2};
    tn_tensor *const *parameters;
    tn_optimizer *optimizer;
    int count;
    ASSERT_OK(tn_layer_parameters(model, &filter, &parameters, &count));
    ASSERT_OK(tn_adamw_new(parameters, count, &options, &optimizer));
    cr_assert_lt(optimizer_count, MOST);
    optimizers[optimizer_count++] = optimizer;
    filter.others = true;
    ASSERT_OK(tn_layer_parameters(model, &filter, &parameters, &count));
    ASSERT_OK(tn_optimizer_add_group(optimizer, parameters, count, options.rate, 0));
    ASSERT_OK(tn_optimizer_set_clipping(optimizer, TN_CLIP_NORM, 1));
    ASSERT_OK(tn_optimizer_set_schedule(
        optimizer, &(tn_schedule){TN_DECAY_COSINE, 5, STEPS, .first_factor = 0.1}));
    return optimizer;
}

double item_of(tn_tensor *x)
{
    double value;
    ASSERT_OK(tn_item(x, &value));
    return value;
}

double gap(tn_tensor *a, tn_tensor *b)
{
    ASSERT_OK(tn_status_of(a) || tn_status_of(b));
    cr_assert_str_eq(tn_shape_text(tn_shape_of(a)).text, tn_shape_text(tn_shape_of(b)).text);
    return item_of(tn_max(tn_abs(tn_subtract(a, b)), TN_ALL_AXES, false));
}

double model_gap(tn_layer *a, tn_layer *b)
{
    double largest = 0;
    const char *name;
    for (int i = 0; !isnan(largest) && (name = tn_layer_tensor_name_at(a, i)); i++) {
        double found = gap(tn_layer_tensor(a, name), tn_layer_tensor(b, name));
        largest = found <= largest ? largest : found;
    }
    return largest;
}
