/* Sets up a training run: the model, the text, the optimiser, and what a checkpoint must match. */
#include "trainer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

enum { USUAL_LAYERS = 4, USUAL_HEADS = 4, USUAL_WIDTH = 128, USUAL_CONTEXT = 128 };

static int64_t given_or(int64_t given, int64_t usual)
{
    return given ? given : usual;
}

/* A model is only ever written after its checkpoint, so one without is somebody else's. */
static tn_status check_folder(const trainer *state)
{
    const char *name = folder_find_file(state->chosen.out);
    if (name && access(state->run->path, F_OK) != 0)
        return tn_fail(TN_ERROR_FILE,
                       "%s already holds %s, and no checkpoint to resume. Choose another --out",
                       state->chosen.out, name);
    return TN_OK;
}

static tn_status describe_new_model(options *chosen, language_model *model)
{
    chosen->context = given_or(chosen->context, USUAL_CONTEXT);
    tn_status status = vocabulary_load(chosen->tokenizer, &model->words);
    model->end_token = vocabulary_added_id(&model->words, END_OF_TEXT);
    model->config =
        gpt2_sized(model->words.count, chosen->context, given_or(chosen->layers, USUAL_LAYERS),
                   given_or(chosen->heads, USUAL_HEADS), given_or(chosen->width, USUAL_WIDTH));
    if (!status && model->config.width % model->config.heads)
        return tn_fail(TN_ERROR_ARGUMENT, "--heads %" PRId64 " does not divide --width %" PRId64,
                       model->config.heads, model->config.width);
    return status;
}

static tn_status describe_old_model(options *chosen, language_model *model)
{
    tn_status status = folder_open(chosen->model, model);
    int64_t most = model->config.context;
    chosen->context = given_or(chosen->context, most < USUAL_CONTEXT ? most : USUAL_CONTEXT);
    if (!status && chosen->context > most)
        return tn_fail(TN_ERROR_ARGUMENT,
                       "--context %" PRId64 " is longer than the model's context of %" PRId64,
                       chosen->context, most);
    return status;
}

/* `checksum` may be NULL. */
static tn_status load_text(const char *file, const vocabulary *words, int64_t least,
                           tn_tensor **ids, unsigned long *checksum)
{
    char *text;
    token_list tokens = {0};
    tn_status status = read_text(file, &text);
    if (!status)
        status = tokenize(words, text, &tokens);
    free(text);
    if (!status && tokens.count < least)
        status = tn_fail(TN_ERROR_ARGUMENT,
                         "%s has %" PRId64 " tokens, and needs at least %" PRId64 "%s", file,
                         tokens.count, least, checksum ? ": one more than --context" : "");
    if (!status)
        status = tn_status_of(*ids = tn_from_data(tokens.ids, TN_SHAPE(tokens.count), TN_INT32));
    if (!status && checksum)
        *checksum = crc32_z(0, (const Bytef *)tokens.ids, (size_t)tokens.count * sizeof(int32_t));
    free(tokens.ids);
    return status;
}

static tn_status load_texts(trainer *state)
{
    const options *chosen = &state->chosen;
    const vocabulary *words = &state->model->words;
    unsigned long checksum = 0;
    tn_status status = load_text(chosen->data, words, chosen->context + 1, &state->text, &checksum);
    if (!status && chosen->validation)
        status = load_text(chosen->validation, words, 2, &state->validation_text, NULL);
    return status ? status
                  : training_note(state->run, "--data", "%" PRId64 " tokens with the CRC %08lx",
                                  tn_element_count(state->text), checksum);
}

static tn_status make_network(trainer *state)
{
    language_model *model = state->model;
    tn_status status;
    model->config.dropout = state->chosen.dropout;
    if (state->chosen.model) {
        status = folder_load_weights(state->chosen.model, model);
    } else {
        model->network = gpt2_build(&model->config);
        status = gpt2_initialize(&model->network, state->run->state.generator);
    }
    state->run->state.model = model->network.root;
    if (!status)
        status = tn_layer_set_training(model->network.root, true);
    return status ? status : tn_layer_set_precision(model->network.root, state->chosen.dtype);
}

/* AdamW, with weight decay on the matrices alone. */
static tn_status make_optimizer(const options *chosen, tn_layer *root, tn_optimizer **optimizer)
{
    tn_adam_options adamw = TN_ADAMW_DEFAULTS;
    adamw.rate = chosen->rate;
    adamw.beta2 = 0.95;
    adamw.weight_decay = chosen->weight_decay;
    const tn_schedule schedule = {.decay = TN_DECAY_COSINE,
                                  .warmup_steps = chosen->warmup,
                                  .total_steps = given_or(chosen->steps, 1),
                                  .first_factor = 1 / (double)(chosen->warmup + 1),
                                  .last_factor = 0.1};
    tn_tensor *const *parameters;
    int count;
    tn_parameter_filter filter = {.least_rank = 2};
    tn_status status = tn_layer_parameters(root, &filter, &parameters, &count);
    if (!status)
        status = tn_adamw_new(parameters, count, &adamw, optimizer);
    filter.others = true;
    if (!status)
        status = tn_layer_parameters(root, &filter, &parameters, &count);
    if (!status)
        status = tn_optimizer_add_group(*optimizer, parameters, count, chosen->rate, 0);
    if (!status)
        status = tn_optimizer_set_schedule(*optimizer, &schedule);
    if (!status && chosen->clip > 0)
        status = tn_optimizer_set_clipping(*optimizer, TN_CLIP_NORM, chosen->clip);
    if (!status && chosen->dtype == TN_FLOAT16)
        status = tn_optimizer_set_loss_scaling(*optimizer, NULL);
    return status;
}

/* The ranks may change between runs, if a step still takes as many windows. */
static tn_status note_settings(const trainer *state)
{
    const options *chosen = &state->chosen;
    const gpt2_config *config = &state->model->config;
    const struct {
        const char *name;
        double value;
    } settings[] = {
        {"--layers", (double)config->layers},
        {"--heads", (double)config->heads},
        {"--width", (double)config->width},
        {"--context", (double)chosen->context},
        {"--steps", (double)chosen->steps},
        {"--batch times --accumulate times the ranks", (double)windows_per_step(state)},
        {"--rate", chosen->rate},
        {"--warmup", (double)chosen->warmup},
        {"--weight-decay", chosen->weight_decay},
        {"--clip", chosen->clip},
        {"--dropout", chosen->dropout},
    };
    tn_status status = training_note(state->run, "--seed", "%" PRId64, chosen->seed);
    for (size_t i = 0; !status && i < sizeof settings / sizeof *settings; i++)
        status = training_note(state->run, settings[i].name, "%.15g", settings[i].value);
    return status ? status
                  : training_note(state->run, "--dtype", "%s", tn_dtype_name(chosen->dtype));
}

/* A generator is a seed and a counter. The ranks' counters are equal, so that rank 0's checkpoint
 * serves them all. */
static tn_status begin(trainer *state)
{
    training *run = state->run;
    uint64_t seed = ~(uint64_t)state->chosen.seed - (uint64_t)run->ranks.rank;
    state->dropout_generator = tn_generator(seed);
    tn_status status = tn_archive_put(run->state.extras, "dropout", state->dropout_generator);
    if (!status)
        status = training_begin(run);
    return status ? status : tn_set_as(state->dropout_generator, TN_INDEX(0), &seed, TN_UINT64);
}

static tn_status open_logs(trainer *state)
{
    const char *out = state->chosen.out;
    int64_t step = state->run->state.position;
    tn_status status =
        step_log_open(&state->losses, path_in(out, "losses.csv"), "step,loss,rate", step);
    if (!status && (state->validation_text || file_exists(out, "validation.csv")))
        status = step_log_open(&state->validation_losses, path_in(out, "validation.csv"),
                               "step,loss", step);
    return status;
}

tn_status trainer_open(trainer *state, const options *given, language_model *model, training *run)
{
    *state = (trainer){.chosen = *given, .model = model, .run = run};
    options *chosen = &state->chosen;
    chosen->batch = given_or(chosen->batch, chosen->model ? 4 : 16);
    chosen->rate = chosen->rate > 0 ? chosen->rate : chosen->model ? 5e-5 : 2e-3;
    chosen->warmup = chosen->warmup >= 0 ? chosen->warmup : chosen->steps / 20;
    run->state.generator = tn_generator((uint64_t)chosen->seed);

    tn_status status = tn_status_of(run->state.generator);
    if (!status)
        status = check_folder(state);
    if (!status)
        status = (chosen->model ? describe_old_model : describe_new_model)(chosen, model);
    if (!status)
        status = load_texts(state);
    if (!status)
        status = make_network(state);
    if (!status)
        status = make_optimizer(chosen, model->network.root, &run->state.optimizer);
    if (!status)
        status = note_settings(state);
    if (!status && run->ranks.rank == 0)
        status = make_folder(chosen->out);
    if (!status)
        status = begin(state);
    return status || run->ranks.rank != 0 ? status : open_logs(state);
}

void trainer_close(trainer *state)
{
    step_log_close(&state->losses);
    step_log_close(&state->validation_losses);
    tn_graph_free(state->step);
    tn_optimizer_free(state->run->state.optimizer);
}
