/* gpt2 generate: continues a text, a token at a time. */
#include "commands.h"
#include "files.h"
#include "utf8.h"

#include <inttypes.h>

/* Below this, dividing by the temperature could overflow, and the draw is all but certain. */
static const double least_temperature = 1e-6;

typedef struct decoder {
    const options *chosen;
    const language_model *model;
    tn_tensor *generator;
    tn_kv_cache *cache;
    tn_graph *step; /* from one id to the next */
    int64_t capacity;
    int64_t first, end; /* the cache holds these tokens of the text */
} decoder;

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* Logits (vocabulary) give an id of rank 0. */
static tn_tensor *draw(const decoder *state, tn_tensor *logits)
{
    const options *chosen = state->chosen;
    int64_t count = state->model->words.count; /* a model's vocabulary may be padded */
    logits = tn_slice(logits, TN_CUTS(TN_RANGE(0, count)));
    if (chosen->temperature < least_temperature)
        return tn_argmax(logits, TN_ALL_AXES, false);
    logits = tn_divide(logits, tn_scalar(chosen->temperature));
    if (chosen->top_k == 0 || chosen->top_k >= count)
        return tn_categorical(state->generator, logits);
    tn_tensor *ids, *best = tn_top_k(logits, chosen->top_k, 0, true, &ids);
    return tn_take(ids, tn_categorical(state->generator, best), 0);
}

static tn_tensor *predict(const decoder *state, tn_tensor *ids, tn_extent span)
{
    return draw(state, gpt2_extend(&state->model->network, state->cache, ids, span));
}

static tn_status trace_step(decoder *state)
{
    tn_status status = tn_trace_begin();
    if (status)
        return status;
    tn_tensor *id = tn_placeholder("id", TN_SHAPE(1, 1), TN_INT32, NULL);
    tn_trace_output("next", predict(state, id, tn_dimension("span", 1)));
    return tn_trace_end(&state->step);
}

/* The span grows in strides, as each new one is compiled. */
static tn_tensor *run_step(decoder *state, tn_tensor *id, int64_t length)
{
    enum { STRIDE = 64 };
    tn_status status = state->step ? TN_OK : trace_step(state);
    if (!status)
        status =
            tn_graph_set_dimension(state->step, "span", (length + STRIDE - 1) / STRIDE * STRIDE);
    return status ? tn_error(status) : tn_graph_call(state->step, &id, 1);
}

/* The text's next `count` tokens, as (1, count), which are about to go into the cache. */
static tn_tensor *take_ids(decoder *state, const token_list *text, int64_t count)
{
    state->end += count;
    return tn_from_data(text->ids + state->end - count, TN_SHAPE(1, count), TN_INT32);
}

/* Brings the cache to within a quarter of the context of the text's end, a quarter at a time, so
 * that a long prompt needs little memory. GPT-2's positions are absolute, so a full cache cannot
 * slide: it starts again from the last half of the context. */
static tn_status catch_up(decoder *state, const token_list *text)
{
    tn_status status = TN_OK;
    if (text->count - state->first > state->capacity) {
        state->first = state->end = text->count - (state->capacity + 1) / 2;
        status = tn_kv_cache_reset(state->cache);
    }
    const int64_t quarter = (state->model->config.context + 3) / 4;
    while (!status && text->count - state->end > quarter) {
        tn_scope *scope = tn_scope_open();
        tn_tensor *ids = take_ids(state, text, quarter);
        status = tn_status_of(
            gpt2_extend(&state->model->network, state->cache, ids, state->end - state->first));
        tn_scope_close(scope);
    }
    return status;
}

static tn_status next_token(decoder *state, const token_list *text, int32_t *id)
{
    tn_status status = catch_up(state, text);
    if (status)
        return status;
    tn_scope *scope = tn_scope_open();
    int64_t count = text->count - state->end, length = text->count - state->first;
    tn_tensor *ids = take_ids(state, text, count);
    status = tn_read(count == 1 ? run_step(state, ids, length) : predict(state, ids, length), id, 1,
                     TN_INT32);
    tn_scope_close(scope);
    return status;
}

static tn_status print_tokens(utf8_writer *writer, const vocabulary *words, const int32_t *ids,
                              int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        utf8_write(writer, words->spellings[ids[i]].bytes, words->spellings[ids[i]].length);
    return fflush(writer->stream) == 0 ? TN_OK : fail_on_file("write", "standard output");
}

static void report_timing(double started, double first, int64_t count)
{
    double now = seconds_now();
    if (count > 0)
        fprintf(stderr, "first token: %.0f ms, with loading\n", 1e3 * (first - started));
    if (count > 1)
        fprintf(stderr, "%" PRId64 " more: %.2f ms each\n", count - 1,
                1e3 * (now - first) / (double)(count - 1));
}

/* An empty prompt stands for the start of a text, which follows the end of another. */
static tn_status stream(decoder *state, token_list *text, double started)
{
    const language_model *model = state->model;
    utf8_writer writer = {.stream = stdout};
    tn_status status = text->count ? print_tokens(&writer, &model->words, text->ids, text->count)
                                   : token_list_append(text, model->end_token);
    int64_t drawn = 0;
    double first = 0;
    for (int32_t id; !status && drawn < state->chosen->tokens;) {
        status = next_token(state, text, &id);
        first = drawn++ ? first : seconds_now();
        if (status || id == model->end_token)
            break;
        status = print_tokens(&writer, &model->words, &id, 1);
        if (!status)
            status = token_list_append(text, id);
    }
    utf8_finish(&writer);
    putchar('\n');
    if (!status && state->chosen->timing && fflush(stdout) == 0)
        report_timing(started, first, drawn);
    return status;
}

tn_status generate(const options *chosen, language_model *model, token_list *tokens)
{
    double started = seconds_now();
    if (tokens->count > model->config.context)
        return tn_fail(TN_ERROR_ARGUMENT,
                       "the prompt has %" PRId64 " tokens, which is longer than the model's "
                       "context of %" PRId64 ": shorten it",
                       tokens->count, model->config.context);
    if (tokens->count == 0 && model->end_token < 0)
        return tn_fail(TN_ERROR_ARGUMENT, "give a --prompt: no token of this model starts a text");
    decoder state = {
        .chosen = chosen,
        .model = model,
        .generator = tn_generator((uint64_t)chosen->seed),
        .capacity = least(tokens->count + chosen->tokens + 1, model->config.context),
    };
    tn_status status = folder_load_weights(chosen->model, model);
    if (!status && chosen->dtype != TN_FLOAT32) /* cast once, and not for each token */
        status = tn_layer_to(model->network.root, NULL, chosen->dtype);
    if (!status)
        status = tn_kv_cache_new(model->network.root, 1, state.capacity, &state.cache);
    if (!status)
        status = stream(&state, tokens, started);
    tn_graph_free(state.step);
    tn_kv_cache_free(state.cache);
    return status;
}
