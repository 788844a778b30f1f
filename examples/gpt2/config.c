/* Reads and writes config.json. A key that is absent has the default that transformers gives it. */
#include "config.h"

#include "files.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_LAYERS = 1 << 10, LARGEST_SIZE = 1 << 24 };

/* An activation is written under the first of its names. */
static const struct {
    const char *name;
    tn_activation activation;
} activations[] = {
    {"gelu_new", TN_ACTIVATION_GELU_TANH},  {"gelu_pytorch_tanh", TN_ACTIVATION_GELU_TANH},
    {"gelu_fast", TN_ACTIVATION_GELU_TANH}, {"gelu", TN_ACTIVATION_GELU},
    {"relu", TN_ACTIVATION_RELU},           {"silu", TN_ACTIVATION_SWISH},
    {"swish", TN_ACTIVATION_SWISH},
};
enum { ACTIVATION_COUNT = sizeof activations / sizeof *activations };

static tn_status check_architecture(json_t *object)
{
    const char *type = json_string_value(json_object_get(object, "model_type"));
    const char *class =
        json_string_value(json_array_get(json_object_get(object, "architectures"), 0));
    if (!type)
        return tn_fail(TN_ERROR_FILE, "it names no architecture: \"model_type\" must be \"gpt2\"");
    if (strcmp(type, "gpt2") != 0)
        return tn_fail(TN_ERROR_FILE,
                       "the architecture is \"%s\", and this program runs only "
                       "\"gpt2\"",
                       type);
    if (class && strncmp(class, "GPT2For", strlen("GPT2For")) == 0)
        return tn_fail(TN_ERROR_FILE, "the architecture is %s, which does not predict text", class);
    if (json_is_true(json_object_get(object, "add_cross_attention")))
        return tn_fail(TN_ERROR_FILE, "the architecture has cross-attention, which GPT-2 lacks");
    return TN_OK;
}

static tn_status read_size(json_t *object, const char *key, int64_t most, int64_t *size)
{
    json_t *value = json_object_get(object, key);
    if (!value || json_is_null(value))
        return TN_OK;
    *size = json_integer_value(value);
    if (*size < 1 || *size > most)
        return tn_fail(TN_ERROR_FILE, "\"%s\" must be a whole number from 1 to %" PRId64, key,
                       most);
    return TN_OK;
}

static tn_status read_sizes(json_t *object, gpt2_config *config)
{
    const struct {
        const char *key;
        int64_t most, *size;
    } sizes[] = {
        {"vocab_size", LARGEST_SIZE, &config->vocabulary},
        {"n_positions", LARGEST_SIZE, &config->context},
        {"n_layer", MOST_LAYERS, &config->layers},
        {"n_head", LARGEST_SIZE, &config->heads},
        {"n_embd", LARGEST_SIZE, &config->width},
    };
    tn_status status = TN_OK;
    for (size_t i = 0; !status && i < sizeof sizes / sizeof *sizes; i++)
        status = read_size(object, sizes[i].key, sizes[i].most, sizes[i].size);
    if (status)
        return status;
    if (config->width % config->heads)
        return tn_fail(TN_ERROR_FILE,
                       "\"n_head\", %" PRId64 ", does not divide \"n_embd\", %" PRId64,
                       config->heads, config->width);
    config->hidden = 4 * config->width;
    return read_size(object, "n_inner", (int64_t)4 * LARGEST_SIZE, &config->hidden);
}

static tn_status read_forms(json_t *object, gpt2_config *config)
{
    const char *activation = activations[0].name;
    int tied = true, scaled = true, by_depth = false;
    json_error_t error;
    if (json_unpack_ex(object, &error, 0, "{s?s s?F s?b s?b s?b}", "activation_function",
                       &activation, "layer_norm_epsilon", &config->epsilon, "tie_word_embeddings",
                       &tied, "scale_attn_weights", &scaled, "scale_attn_by_inverse_layer_idx",
                       &by_depth))
        return tn_fail(TN_ERROR_FILE, "a setting has the wrong type: %s", error.text);
    if (config->epsilon <= 0)
        return tn_fail(TN_ERROR_FILE, "\"layer_norm_epsilon\" must be above 0");
    config->untied = !tied;
    config->unscaled_scores = !scaled;
    config->scaled_by_depth = by_depth;
    for (int i = 0; i < ACTIVATION_COUNT; i++) {
        config->activation = activations[i].activation;
        if (strcmp(activation, activations[i].name) == 0)
            return TN_OK;
    }
    return tn_fail(TN_ERROR_FILE, "the activation \"%s\" is not gelu_new, gelu, relu or silu",
                   activation);
}

tn_status config_load(const char *folder, gpt2_config *config, int32_t *end_token)
{
    json_t *object;
    *config = gpt2_sized(50257, 1024, 12, 12, 768);
    tn_status status = read_json(folder, "config.json", 0, &object);
    if (status) {
        json_decref(object);
        return status;
    }
    status = check_architecture(object);
    if (!status)
        status = read_sizes(object, config);
    if (!status)
        status = read_forms(object, config);
    json_t *end = json_object_get(object, "eos_token_id");
    end = json_is_array(end) ? json_array_get(end, 0) : end;
    json_int_t id = json_is_integer(end) ? json_integer_value(end) : -1;
    *end_token = id >= 0 && id < config->vocabulary ? (int32_t)id : -1;
    json_decref(object);
    return status ? tn_fail(status, "%s/config.json: %s", folder, tn_last_error()) : TN_OK;
}

tn_status config_save(const char *folder, const gpt2_config *config, int32_t end_token)
{
    int named = 0;
    while (activations[named].activation != config->activation)
        named++;
    json_t *end = end_token < 0 ? json_null() : json_integer(end_token);
    /* clang-format off */
    json_t *object = json_pack("{ss s[s] sI sI sI sI sI sI ss sf sf sf sf sb sb sb sO so}",
        "model_type", "gpt2",
        "architectures", "GPT2LMHeadModel",
        "vocab_size", (json_int_t)config->vocabulary,
        "n_positions", (json_int_t)config->context,
        "n_layer", (json_int_t)config->layers,
        "n_head", (json_int_t)config->heads,
        "n_embd", (json_int_t)config->width,
        "n_inner", (json_int_t)config->hidden,
        "activation_function", activations[named].name,
        "layer_norm_epsilon", config->epsilon,
        "embd_pdrop", config->dropout,
        "resid_pdrop", config->dropout,
        "attn_pdrop", 0.0,
        "tie_word_embeddings", !config->untied,
        "scale_attn_weights", !config->unscaled_scores,
        "scale_attn_by_inverse_layer_idx", config->scaled_by_depth,
        "bos_token_id", end,
        "eos_token_id", end);
    /* clang-format on */
    return write_json(folder, "config.json", object, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
}
