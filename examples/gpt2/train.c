/* gpt2 train: the steps of a run, and what it reports and saves on the way. */
#include "trainer.h"

#include <inttypes.h>
#include <math.h>

enum { LOSS, RATE, FIGURE_COUNT };
static const double report_seconds = 1;

/* What has happened since the last line of progress. */
typedef struct progress {
    double since, loss_sum;
    int64_t steps;
} progress;

/* Every rank draws the places of all the step's windows, and takes its own share of them. */
static tn_tensor *draw_windows(const trainer *state)
{
    const options *chosen = &state->chosen;
    tn_tensor *all = tn_unfold(state->text, 0, chosen->context + 1, 1);
    tn_shape shape = TN_SHAPE(state->run->ranks.count, chosen->accumulate, chosen->batch);
    tn_tensor *starts = tn_randint(state->run->state.generator, shape, 0, tn_size(all, 0));
    return tn_take(all, tn_slice(starts, TN_CUTS(TN_AT(state->run->ranks.rank))), 0);
}

/* Adds to the gradients, and gives the batch's share of the step's loss. */
static tn_tensor *learn_batch(const trainer *state, tn_tensor *windows)
{
    tn_scope *scope = tn_scope_open();
    int64_t parts = state->chosen.accumulate;
    tn_tensor *loss = gpt2_loss(&state->model->network, windows, state->dropout_generator);
    tn_status status = tn_optimizer_backward(state->run->state.optimizer, loss, parts);
    return tn_scope_return(scope, status ? tn_error(status)
                                         : tn_divide(tn_detach(loss), tn_scalar_int(parts)));
}

/* Gives the step's figures, as float64 (FIGURE_COUNT). It reads nothing on the host, so that it can
 * be traced. */
static tn_tensor *take_step(const trainer *state)
{
    tn_optimizer *optimizer = state->run->state.optimizer;
    tn_tensor *windows = draw_windows(state), *loss = tn_scalar(0);
    for (int64_t part = 0; part < state->chosen.accumulate; part++)
        loss = tn_add(loss, learn_batch(state, tn_slice(windows, TN_CUTS(TN_AT(part)))));
    tn_tensor *figures[FIGURE_COUNT] = {
        [LOSS] = tn_astype(tn_distributed_mean(loss), TN_FLOAT64),
        [RATE] = tn_optimizer_get(optimizer, TN_OPTIMIZER_RATE),
    };
    tn_status status = tn_status_of(figures[LOSS]);
    if (!status)
        status = tn_optimizer_step(optimizer);
    if (!status)
        status = tn_optimizer_zero_grad(optimizer);
    return status ? tn_error(status) : tn_stack(figures, FIGURE_COUNT, 0);
}

/* The graph has no inputs: it captures the text, the generators, the weights and the optimiser. */
static tn_status trace_step(trainer *state)
{
    tn_status status = tn_trace_begin();
    if (status)
        return status;
    tn_scope *scope = tn_scope_open();
    tn_trace_output("figures", take_step(state));
    tn_scope_close(scope);
    return tn_trace_end(&state->step); /* reports a failure of any call above */
}

static void report(const trainer *state, progress *recent, int64_t step, double loss)
{
    double now = seconds_now();
    recent->loss_sum += loss;
    recent->steps++;
    if (now - recent->since < report_seconds && step < state->chosen.steps)
        return;
    double tokens = (double)(recent->steps * windows_per_step(state) * state->chosen.context);
    printf("step %" PRId64 "/%" PRId64 "  loss %.4f  %.0f tokens/s\n", step, state->chosen.steps,
           recent->loss_sum / (double)recent->steps, tokens / (now - recent->since));
    fflush(stdout);
    *recent = (progress){.since = now};
}

static tn_status validate(trainer *state, int64_t step)
{
    const gpt2 *network = &state->model->network;
    int64_t every = state->chosen.save_every;
    bool due = step == state->chosen.steps || (every && step % every == 0);
    if (!due || !state->validation_text || state->run->ranks.rank != 0)
        return TN_OK;
    double loss = 0;
    bool grad_mode = tn_set_grad_mode(false);
    tn_status status = tn_layer_set_training(network->root, false);
    if (!status)
        status = mean_loss(network, state->validation_text, state->chosen.context, &loss);
    if (!status)
        status = tn_layer_set_training(network->root, true);
    tn_set_grad_mode(grad_mode);
    if (status)
        return status;
    printf("step %" PRId64 "  validation loss %.4f\n", step, loss);
    return step_log_write(&state->validation_losses, step, &loss, 1);
}

/* A step's rows come before its checkpoint, so that a kill never leaves a gap in the logs. */
static tn_status advance(trainer *state, progress *recent)
{
    int64_t step = state->run->state.position + 1;
    double figures[FIGURE_COUNT];
    tn_scope *scope = tn_scope_open();
    tn_status status =
        tn_read(tn_graph_call(state->step, NULL, 0), figures, FIGURE_COUNT, TN_FLOAT64);
    tn_scope_close(scope);
    if (!status)
        status = step_log_write(&state->losses, step, figures, FIGURE_COUNT);
    if (status)
        return status;
    if (!isfinite(figures[LOSS]))
        return tn_fail(TN_ERROR_ARGUMENT,
                       "the loss is %g at step %" PRId64 ": try a lower --rate, and a new --out",
                       figures[LOSS], step);
    report(state, recent, step, figures[LOSS]);
    status = validate(state, step);
    return status ? status : training_count_step(state->run);
}

static tn_status save_model(const trainer *state)
{
    return state->run->ranks.rank == 0 ? folder_save(state->chosen.out, state->model) : TN_OK;
}

static void introduce(const trainer *state)
{
    const gpt2_config *config = &state->model->config;
    printf("backend: %s (%s)\n", tn_device_name(NULL), tn_device_description(NULL));
    printf("model: %" PRId64 " layers, %" PRId64 " heads, width %" PRId64 ", vocabulary %" PRId64
           "\ntext: %" PRId64 " tokens; a step takes %" PRId64 " windows of %" PRId64 "\n",
           config->layers, config->heads, config->width, config->vocabulary,
           tn_element_count(state->text), windows_per_step(state), state->chosen.context);
    fflush(stdout);
}

static tn_status take_steps(trainer *state)
{
    training *run = state->run;
    progress recent = {.since = seconds_now()};
    tn_status status = trace_step(state);
    while (!status && run->state.position < state->chosen.steps && !run->interrupted) {
        status = advance(state, &recent);
        bool goes_on = run->state.position < state->chosen.steps && !run->interrupted;
        if (!status && goes_on && run->saved == run->state.position)
            status = save_model(state);
    }
    if (!status)
        status = training_save(run);
    if (!status)
        status = save_model(state);
    if (!status)
        printf("saved the model of step %" PRId64 " in %s\n", run->state.position,
               state->chosen.out);
    return status;
}

tn_status train(const options *chosen, language_model *model, training *run)
{
    trainer state;
    tn_status status = trainer_open(&state, chosen, model, run);
    if (!status) {
        introduce(&state);
        status = take_steps(&state);
    }
    trainer_close(&state);
    return status;
}
