/* Trains a network on Fashion-MNIST, on the backend that TENON_BACKEND names. */
#include "dataset.h"
#include "options.h"
#include "progress.h"
#include "training.h"

#include <inttypes.h>
#include <stdio.h>
#include <tenon/tenon.h>

typedef struct trainer {
    const options *chosen;
    training run;
    dataset data;
    int64_t whole_batch; /* of all ranks together */
    int64_t batches;     /* in an epoch */
    tn_tensor *order;    /* this epoch's shuffle */
    tn_graph *step;      /* `learn`, once it is traced */
} trainer;

static int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static tn_status make_model(trainer *self)
{
    const options *chosen = self->chosen;
    tn_checkpoint *state = &self->run.state;
    state->generator = tn_generator((uint64_t)chosen->seed);
    state->model = tn_model_new();
    chosen->model->add_layers(state->model, chosen->width);
    if (chosen->precision != TN_FLOAT32)
        tn_layer_set_precision(state->model, chosen->precision);
    return tn_layer_initialize(state->model, state->generator); /* reports any failure above */
}

static tn_status make_optimizer(trainer *self)
{
    tn_checkpoint *state = &self->run.state;
    tn_adam_options adamw = TN_ADAMW_DEFAULTS;
    adamw.rate = self->chosen->rate;
    tn_schedule falling = {TN_DECAY_LINEAR, .total_steps = self->chosen->epochs * self->batches};
    tn_tensor *const *parameters;
    int count;
    tn_status status = tn_layer_parameters(state->model, NULL, &parameters, &count);
    if (status == TN_OK)
        status = tn_adamw_new(parameters, count, &adamw, &state->optimizer);
    if (status == TN_OK)
        status = tn_optimizer_set_schedule(state->optimizer, &falling);
    if (status == TN_OK && self->chosen->precision == TN_FLOAT16)
        status = tn_optimizer_set_loss_scaling(state->optimizer, NULL);
    return status;
}

/* What a checkpoint holds besides the model, the optimiser and the generator. */
static tn_status note_extras(trainer *self)
{
    const options *chosen = self->chosen;
    training *run = &self->run;
    self->order = tn_zeros(TN_SHAPE(self->data.count), TN_INT64);
    if (training_note(run, "--model", "%s", chosen->model->name) ||
        training_note(run, "--width", "%" PRId64, chosen->width) ||
        training_note(run, "--epochs", "%" PRId64, chosen->epochs) ||
        training_note(run, "--batch times the ranks", "%" PRId64, self->whole_batch) ||
        training_note(run, "--rate", "%.15g", chosen->rate) ||
        training_note(run, "--precision", "%s", tn_dtype_name(chosen->precision)) ||
        training_note(run, "--seed", "%" PRId64, chosen->seed))
        return TN_ERROR_MEMORY;
    return tn_archive_put(run->state.extras, "order", self->order);
}

/* Learns from the examples that inputs[0] names, and gives the mean loss of all ranks. */
static tn_status learn(void *context, tn_tensor *const *inputs, tn_tensor **outputs)
{
    const trainer *self = context;
    tn_optimizer *optimizer = self->run.state.optimizer;
    tn_tensor *images = tn_take(self->data.images, inputs[0], 0);
    tn_tensor *labels = tn_take(self->data.labels, inputs[0], 0);
    tn_tensor *logits = tn_layer_forward(self->run.state.model, images, NULL);
    tn_tensor *loss = tn_cross_entropy(tn_astype(logits, TN_FLOAT32), labels, NULL);

    tn_status status = tn_optimizer_backward(optimizer, loss, 1); /* reports any failure above */
    if (status == TN_OK)
        status = tn_optimizer_step(optimizer);
    if (status == TN_OK)
        status = tn_optimizer_zero_grad(optimizer);
    outputs[0] = status == TN_OK ? tn_distributed_mean(loss) : tn_error(status);
    return status;
}

/* One step, on this rank's share of the epoch's batch of that number. */
static tn_status train_step(trainer *self, int64_t number, double *loss_value)
{
    int64_t first = number * self->whole_batch + self->run.ranks.rank * self->chosen->batch;
    tn_scope *scope = tn_scope_open();
    tn_tensor *picks = tn_slice(self->order, TN_CUTS(TN_RANGE(first, first + self->chosen->batch)));
    tn_tensor *loss;
    tn_status status = TN_OK;
    if (!self->chosen->eager && !self->step)
        status = tn_trace(learn, self, &picks, 1, 1, NULL, &self->step);
    if (status == TN_OK)
        status =
            self->step ? tn_graph_run(self->step, &picks, 1, &loss, 1) : learn(self, &picks, &loss);
    if (status == TN_OK)
        status = tn_item(loss, loss_value);
    tn_scope_close(scope); /* frees every temporary */
    return status;
}

/* An epoch takes the whole batches of a new shuffle. A resumed run may start in the middle. */
static tn_status train_epoch(trainer *self, int64_t last_step)
{
    training *run = &self->run;
    int64_t epoch = run->state.position / self->batches, step = run->state.position % self->batches;
    int64_t end = smaller(self->batches, last_step - epoch * self->batches);
    tn_scope *scope = tn_scope_open();
    tn_status status =
        step ? TN_OK
             : tn_assign(self->order, tn_permutation(run->state.generator, self->data.count));
    tn_scope_close(scope);
    progress bar = progress_start(epoch + 1, step, end, self->whole_batch, self->chosen->trace);
    for (; status == TN_OK && step < end && !run->interrupted; step++) {
        double loss;
        status = train_step(self, step, &loss);
        if (status == TN_OK) {
            progress_step(&bar, loss);
            status = training_count_step(run);
        }
    }
    progress_finish(&bar);
    return status;
}

static tn_status train(trainer *self)
{
    int64_t last_step = smaller(self->chosen->steps, self->chosen->epochs * self->batches);
    tn_status status = training_begin(&self->run);
    while (status == TN_OK && self->run.state.position < last_step && !self->run.interrupted)
        status = train_epoch(self, last_step);
    return status == TN_OK ? training_save(&self->run) : status;
}

static tn_status print_accuracy(tn_layer *model, const dataset *data)
{
    enum { AT_ONCE = 500 };
    bool grad_mode = tn_set_grad_mode(false);
    tn_status status = tn_layer_set_training(model, false);
    double right = 0;
    for (int64_t first = 0; status == TN_OK && first < data->count; first += AT_ONCE) {
        tn_scope *scope = tn_scope_open();
        tn_cut rows = TN_RANGE(first, first + AT_ONCE);
        tn_tensor *logits = tn_layer_forward(model, tn_slice(data->images, &rows, 1), NULL);
        tn_tensor *hits =
            tn_equal(tn_argmax(logits, TN_AXES(1), false), tn_slice(data->labels, &rows, 1));
        double count = 0;
        status = tn_item(tn_sum(hits, TN_ALL_AXES, false), &count);
        right += count;
        tn_scope_close(scope);
    }
    tn_set_grad_mode(grad_mode);
    if (status == TN_OK)
        printf("test accuracy: %.2f%%\n", 100 * right / (double)data->count);
    return status;
}

static tn_status run_all(trainer *self)
{
    tn_device *device;
    dataset test;
    self->whole_batch = self->chosen->batch * self->run.ranks.count;
    tn_status status = tn_device_find(NULL, &device);
    if (status == TN_OK)
        status = dataset_load(self->chosen->data, "train", self->whole_batch, &self->data);
    if (status == TN_OK)
        status = dataset_load(self->chosen->data, "t10k", 1, &test);
    if (status != TN_OK)
        return status;
    printf("backend: %s (%s)\n", tn_device_name(device), tn_device_description(device));
    if (self->run.ranks.count > 1)
        printf("ranks: %d\n", self->run.ranks.count);
    printf("images: %" PRId64 " to train, %" PRId64 " to test\n", self->data.count, test.count);

    self->batches = self->data.count / self->whole_batch;
    status = make_model(self);
    if (status == TN_OK)
        status = make_optimizer(self);
    if (status == TN_OK)
        status = note_extras(self);
    if (status == TN_OK)
        status = train(self);
    bool tests = status == TN_OK && !self->run.interrupted && self->run.ranks.rank == 0;
    return tests ? print_accuracy(self->run.state.model, &test) : status;
}

int main(int argc, char **argv)
{
    options chosen;
    tn_status status = options_parse(argc, argv, &chosen);
    if (status == TN_OK && chosen.help)
        return 0;
    trainer self = {&chosen, .run = {.path = chosen.checkpoint, .every = chosen.save_every}};
    if (status == TN_OK)
        status = training_join(&self.run);
    tn_scope *scope = tn_scope_open();
    if (status == TN_OK)
        status = run_all(&self);
    tn_graph_free(self.step);
    tn_optimizer_free(self.run.state.optimizer);
    tn_model_free(self.run.state.model);
    tn_scope_close(scope);
    return training_leave(&self.run, "fashion_mnist", status);
}
