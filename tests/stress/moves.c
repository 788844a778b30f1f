/* The calls that a random sequence is made of. */
#include "draws.h"

#include <stdlib.h>
#include <string.h>

#define X any_tensor()
#define CASE(number, call) \
    case number: \
        call; \
        break

/* Of any dtype, with room for MOST_ELEMENTS. Bytes of 0 and 1 are good bools. */
static const uint8_t numbers[8 * MOST_ELEMENTS] = {1, [8] = 1, [24] = 1};

/* Memory that the caller says it has must be there. */
static tn_shape shape_that_fits(void)
{
    tn_shape shape = any_shape();
    for (int axis = 0; axis < TN_MAX_RANK; axis++)
        shape.sizes[axis] = shape.sizes[axis] > 3 ? 3 : shape.sizes[axis];
    return shape;
}

static tn_tensor *borrow_zeros(void)
{
    void *data = calloc(MOST_ELEMENTS, sizeof(double));
    tn_borrow_options options = {.read_only = errs(), .release = free, .context = data};
    return tn_borrow(OR_NULL(data), shape_that_fits(), any_dtype(), &options);
}

static tn_tensor *through_dlpack(tn_tensor *x)
{
    tn_dlpack *shared = NULL;
    note(tn_to_dlpack(x, NULL, OR_NULL(&shared)));
    return tn_from_dlpack(shared, NULL);
}

static void create(int variant)
{
    switch (variant) {
        CASE(0, keep(tn_full(any_shape(), any_real(), any_dtype())));
        CASE(1, keep(tn_from_data(OR_NULL(numbers), shape_that_fits(), any_dtype())));
        CASE(2, keep(below(2) ? tn_scalar(any_real()) : tn_scalar_int(any_integer())));
        CASE(3, keep(tn_eye(any_integer(), any_integer(), any_integer(), any_dtype())));
        CASE(4, keep(tn_ones_like(X)));
        CASE(5, keep(borrow_zeros()));
        CASE(6, keep(through_dlpack(X)));
        CASE(7, keep(tn_uniform(tn_generator(1), any_shape(), 0, any_real(), any_dtype())));
        CASE(8, keep(tn_to_sparse(X)));
        CASE(9, keep(tn_sparse(X, X, any_shape())));
    default:
        keep(tn_parameter(below(2) ? X : tn_ramp(any_shape(), 1, 1, TN_FLOAT32)));
    }
}

static const tn_cut *any_cuts(void)
{
    static tn_cut cuts[LIST_LENGTH];
    for (int i = 0; i < LIST_LENGTH; i++)
        cuts[i] = (tn_cut){(tn_cut_kind)below(errs() ? 9 : 4), any_axis(), any_integer(),
                           below(2) ? -1 : any_integer()};
    return OR_NULL(cuts);
}

static void split(void)
{
    tn_tensor *parts[LIST_LENGTH] = {0};
    int64_t sizes[LIST_LENGTH] = {1, any_integer(), 0};
    note(below(2) ? tn_split(X, below(2) ? sizes : NULL, any_count(), any_axis(), OR_NULL(parts))
                  : tn_unstack(X, any_count(), any_axis(), OR_NULL(parts)));
    for (int i = 0; i < LIST_LENGTH && parts[i]; i++)
        keep(parts[i]);
}

static void view(int variant)
{
    switch (variant) {
        CASE(0, keep(tn_slice(X, any_cuts(), any_count())));
        CASE(1, keep(tn_reshape(X, below(2) ? TN_SHAPE(-1) : any_shape())));
        CASE(2, keep(tn_swap_axes(X, any_axis(), any_axis())));
        CASE(3, keep(tn_broadcast_to(X, any_shape())));
        CASE(4, keep(tn_flip(X, any_axes())));
        CASE(5, keep(tn_unfold(X, any_axis(), any_integer(), any_integer())));
        CASE(6, keep(tn_detach(X)));
        CASE(7, keep(tn_moveaxis(X, any_axes(), any_axes())));
        CASE(8, keep(tn_flatten(X, any_axis(), any_axis())));
        CASE(9, keep(below(2) ? tn_sparse_values(X) : tn_sparse_coordinates(X)));
        CASE(10, keep(tn_sparse_with_values(X, X)));
    default:
        split();
    }
}

/* tests/core/odd_calls.c spoils each op's attributes. Here its inputs are whatever came before. */
static tn_tensor *call_any_op(void)
{
    static int op_count;
    while (tn_op_at(op_count))
        op_count++;
    const tn_op_def *def = tn_op_definition(tn_op_at(below(op_count)));
    if (def->writes || def->flags & TN_OP_EXTERNAL || strcmp(def->name, "empty") == 0)
        return tn_call(any_name(), NULL, 0, NULL);
    int count = def->input_count - def->optional_inputs;
    return tn_call(def->name, any_tensors(), errs() || count > LIST_LENGTH ? any_count() : count,
                   NULL);
}

static void compute(int variant)
{
    static const char *const equations[] = {"ij->ji", "ij,jk", "ii", "...,...", "i->j", "", NULL};
    tn_tensor *second = NULL;
    switch (variant) {
        CASE(0, keep(tn_add(X, X)));
        CASE(1, keep(tn_multiply(X, any_parameter())));
        CASE(2, keep(tn_matmul(X, X)));
        CASE(3, keep(tn_sum(any_parameter(), any_axes(), below(2))));
        CASE(4, keep(tn_tanh(any_parameter())));
        CASE(5, keep(tn_astype(X, any_dtype())));
        CASE(6, keep((below(2) ? tn_to : tn_to_mapped)(X, any_device())));
        CASE(7, keep((below(2) ? tn_concat : tn_stack)(any_tensors(), any_count(), any_axis())));
        CASE(8, keep(tn_take(X, tn_astype(X, TN_INT64), any_axis())));
        CASE(9, keep(tn_einsum(PICK(equations), any_tensors(), any_count())));
        CASE(10, keep(tn_top_k(X, any_integer(), any_axis(), below(2), OR_NULL(&second))));
        CASE(11, keep(tn_unique_counts(X, OR_NULL(&second))));
        CASE(12, keep(tn_slice_update(X, X, any_cuts(), any_count())));
        CASE(13, keep(tn_pad(X, any_shape(), (tn_pad_mode)below(5), any_real())));
        CASE(14, keep(tn_layer_norm(X, below(2) ? TN_SHAPE(2) : any_shape(), NULL, NULL, 1e-5)));
        CASE(15, keep(tn_attention(X, X, X, &(tn_attention_options){.mask = errs() ? X : NULL})));
        CASE(16, keep(tn_max_pool2d(X, any_shape(), &(tn_pool_options){.stride = any_axes()})));
        CASE(17, keep(tn_conv1d(X, X, NULL, &(tn_conv_options){.padding = any_axes()})));
        CASE(18, keep(tn_to_dense(X)));
        CASE(19, keep(tn_roll(X, any_axes(), any_axes())));
        CASE(20, keep(tn_tensordot(X, X, any_axes(), any_axes())));
    default:
        keep(call_any_op());
    }
    if (second)
        keep(second);
}

static void scan_into(tn_tensor *x)
{
    char text[] = "1 2 3 4 x";
    FILE *stream = fmemopen(text, sizeof text - 1, "r");
    note(tn_scan(OR_NULL(stream), x));
    fclose(stream);
}

static void write_in_place(int variant)
{
    static const char *const operations[] = {"add", "multiply", "matmul", "", NULL};
    switch (variant) {
        CASE(0, note(tn_assign(X, X)));
        CASE(1, note(tn_accumulate(X, X, PICK(operations))));
        CASE(2, note(tn_call_into(X, PICK(operations), any_tensors(), any_count(), NULL)));
        CASE(3, note(tn_fill(X, any_real())));
        CASE(4, note(tn_set(X, any_axes(), any_real())));
        CASE(5, note(tn_write(X, OR_NULL(numbers), errs() ? any_integer() : 4, any_dtype())));
    default:
        scan_into(X);
    }
}

static FILE *sink(void)
{
    static FILE *stream;
    stream = stream ? stream : fopen("/dev/null", "we");
    return OR_NULL(stream);
}

static void visit(void *sum, void *element)
{
    *(double *)sum += *(const uint8_t *)element;
}

static void inspect(int variant)
{
    double values[4] = {0};
    void *data;
    switch (variant) {
        CASE(0, note(tn_item(X, OR_NULL(values))));
        CASE(1, note(tn_get_as(X, any_axes(), OR_NULL(values), any_dtype())));
        CASE(2, note(tn_read(X, OR_NULL(values), errs() ? below(5) - 1 : 4, any_dtype())));
        CASE(3, note(tn_host_data(X, (tn_access)(errs() ? 7 : 0), OR_NULL(&data))));
        CASE(4, note(tn_for_each(X, TN_ACCESS_READ, OR_NULL(visit), values)));
        CASE(5, note(tn_print(sink(), X,
                              &(tn_print_options){.gradient = errs(),
                                                  .precision = any_axis(),
                                                  .threshold = any_axis(),
                                                  .edge_items = any_axis(),
                                                  .line_width = any_axis()})));
        CASE(6, note(tn_print_exact(sink(), X)));
    default:
        keep(tn_extent_scalar(tn_extent_multiply(tn_extent_of(X, any_axis()), any_integer())));
    }
}

static void take_gradients(void)
{
    tn_tensor *gradients[LIST_LENGTH] = {0}, *output = any_parameter();
    tn_grad_options options = {below(2) ? output : NULL, .create_graph = below(2)};
    note(tn_grad(output, any_tensors(), any_count(), &options, OR_NULL(gradients)));
    for (int i = 0; i < LIST_LENGTH && gradients[i]; i++)
        keep(gradients[i]);
}

static void differentiate(int variant)
{
    switch (variant) {
        CASE(0, note(below(4) ? tn_backward(total(any_parameter())) : tn_release_saved(X)));
        CASE(1, note(tn_backward_with(any_parameter(), X)));
        CASE(2, keep(tn_grad_of(any_parameter())));
        CASE(3, note(tn_set_grad(any_parameter(), X)));
        CASE(4, note(tn_zero_grad(any_parameter())));
    default:
        take_gradients();
    }
}

static void change_modes(int variant)
{
    static const char *const backends[] = {"cpu", "cpu", "cpu", "cpu", "ref", "faulty", "absent"};
    if (variant == 0 && held.scope_count < MOST_SCOPES)
        held.scopes[held.scope_count++] = tn_scope_open();
    if (variant == 1 && held.scope_count) /* with those inside it */
        keep(tn_scope_return(held.scopes[held.scope_count = below(held.scope_count)], X));
    switch (variant) {
        CASE(2, tn_set_grad_mode(below(4)));
        CASE(3, tn_set_strict_shapes(errs()));
        CASE(4, note(tn_select_backend(PICK(backends))));
        CASE(5, note(below(2) ? tn_device_trim(any_device()) : tn_shutdown()));
    default:
        break;
    }
}

static void end_trace(void)
{
    tn_graph *graph = NULL;
    note(tn_trace_output("b", any_parameter()));
    if (note(tn_trace_end(OR_NULL(&graph))) || !graph)
        return;
    tn_graph_free(held.graph);
    held.graph = graph;
}

static void begin_trace(void)
{
    if (note(tn_trace_begin()))
        return;
    tn_shape shape = errs() ? any_shape() : TN_SHAPE(tn_dimension("a", 2), 2);
    tn_placeholder_options options = {errs() ? any_device() : NULL, .requires_grad = below(2)};
    keep(tn_placeholder("a", shape, errs() ? any_dtype() : TN_FLOAT32, &options));
}

static void trace(int variant)
{
    if (variant == 0)
        begin_trace();
    else if (variant == 1)
        keep(tn_trace_keep(below(2) ? "c" : any_name(), X));
    else if (tn_is_tracing() || errs())
        end_trace();
}

static void load_graph(void)
{
    tn_graph *graph = NULL;
    note(tn_graph_save(any_path(), held.graph));
    if (note(tn_graph_load(any_path(), OR_NULL(&graph))))
        return;
    tn_graph_free(held.graph);
    held.graph = graph;
}

static void use_graph(int variant)
{
    static const char *const passes[] = {"", "lower", "dead,fuse", "memory", "absent", NULL};
    tn_graph *graph = OR_NULL(held.graph);
    tn_graph_print_options listing = {(tn_graph_stage)below(4), below(2), below(2), below(2), {0}};
    switch (variant) {
        CASE(0, (note(tn_graph_set(graph, errs() ? any_name() : "a", X)),
                 note(tn_graph_forward(graph))));
        CASE(1, note(tn_graph_backward(graph, any_name(), below(2) ? X : NULL)));
        CASE(2, keep((below(2) ? tn_graph_value : tn_graph_grad)(graph, any_name())));
        CASE(3, note(tn_graph_set_dimension(graph, any_name(), any_integer())));
        CASE(4, note(tn_graph_skip_passes(graph, PICK(passes))));
        CASE(5, note(tn_graph_print(sink(), graph, &listing)));
        CASE(6, load_graph());
    default:
        keep(tn_graph_call(graph, any_tensors(), errs() ? any_count() : 1));
    }
}

static void use_files(int variant)
{
    tn_archive *archive = OR_NULL(held.archive);
    switch (variant) {
        CASE(0, note(tn_save(any_path(), X, &(tn_save_options){errs(), errs(), {0}})));
        CASE(1, keep(tn_load(any_path(), &(tn_load_options){.name = errs() ? any_name() : NULL})));
        CASE(2, note(tn_archive_put(archive, any_name(), X)));
        CASE(3, keep(tn_archive_get(archive, any_name())));
        CASE(4, note(tn_archive_set_metadata(archive, any_name(), any_name())));
        CASE(5, note(tn_archive_save(any_path(), archive, NULL)));
        CASE(6, tn_archive_next_key(archive, any_name()));
    default:
        tn_archive_free(held.archive);
        if (note(tn_archive_open(any_path(), NULL, &held.archive)))
            held.archive = tn_archive_new();
    }
}

static void make_optimizer(void)
{
    tn_tensor *const *parameters = any_tensors();
    int count = any_count();
    if (below(2))
        note(tn_layer_parameters(held.model, NULL, OR_NULL(&parameters), OR_NULL(&count)));
    tn_optimizer_free(held.optimizer);
    held.optimizer = NULL;
    tn_sgd_options options = {any_real(), any_real(), any_real(), below(2), {0}};
    note(below(2) ? tn_sgd_new(parameters, count, &options, OR_NULL(&held.optimizer))
                  : tn_adamw_new(parameters, count, NULL, OR_NULL(&held.optimizer)));
}

static void optimize(int variant)
{
    tn_optimizer *optimizer = OR_NULL(held.optimizer);
    tn_schedule schedule = {(tn_decay)below(4), any_integer(), any_integer(), any_real(), 0, {0}};
    tn_checkpoint parts = {below(2) ? held.model : NULL, optimizer, errs() ? X : NULL,
                           .extras = errs() ? held.archive : NULL};
    switch (variant) {
        CASE(0, (note(tn_optimizer_backward(optimizer, total(any_parameter()), any_integer())),
                 note(tn_optimizer_step(optimizer))));
        CASE(1, note(tn_optimizer_zero_grad(optimizer)));
        CASE(2, note(tn_optimizer_add_group(optimizer, any_tensors(), any_count(), any_real(), 0)));
        CASE(3, note(tn_optimizer_set_group_rate(optimizer, any_axis(), any_real())));
        CASE(4, note(tn_optimizer_set_schedule(optimizer, OR_NULL(&schedule))));
        CASE(5, note(tn_optimizer_set_clipping(optimizer, (tn_clipping)below(4), any_real())));
        CASE(6, note(tn_optimizer_set_loss_scaling(optimizer, NULL)));
        CASE(7, keep(tn_optimizer_get(optimizer, (tn_optimizer_figure)below(7))));
        CASE(8, note(tn_checkpoint_save(any_path(), OR_NULL(&parts))));
        CASE(9, note(tn_checkpoint_load(any_path(), OR_NULL(&parts))));
    default:
        make_optimizer();
    }
}

static void make_model(void)
{
    tn_kv_cache_free(held.cache);
    held.cache = NULL;
    tn_model_free(held.model);
    tn_layer *model = held.model = tn_model_new();
    for (int i = below(3); i >= 0; i--) {
        const char *name = below(2) ? any_name() : NULL;
        int64_t width = errs() ? any_integer() : 2;
        switch (below(6)) {
            CASE(0, tn_attention_layer(OR_NULL(model), name, width, 1 + errs(), NULL));
            CASE(1, tn_batch_norm_layer(OR_NULL(model), name, width, NULL));
            CASE(2, tn_conv_layer(model, name, width, any_integer(), any_shape(), true, NULL));
            CASE(3, tn_dropout_layer(model, name, any_real()));
        default:
            tn_linear_layer(OR_NULL(model), name, 2, width, NULL);
        }
    }
    note(tn_layer_initialize(model, errs() ? X : tn_generator(1)));
}

static void use_model(int variant)
{
    tn_layer *layer = errs() ? tn_layer_find(held.model, any_name()) : held.model;
    tn_forward_options options = {tn_generator(2), .cache = below(2) ? held.cache : NULL,
                                  .cache_span = errs() ? any_integer() : 0};
    switch (variant) {
        CASE(0, make_model());
        CASE(1, keep(tn_layer_tensor(layer, tn_layer_tensor_name_at(layer, any_axis()))));
        CASE(2, note(tn_layer_tie(layer, tn_layer_tensor_name_at(layer, below(4)),
                                  tn_layer_tensor_name_at(layer, below(4)))));
        CASE(3, note(tn_layer_set_frozen(layer, errs() ? any_name() : "*bias", below(2))));
        CASE(4, note(tn_layer_to(layer, any_device(), any_dtype())));
        CASE(5, note(tn_layer_set_precision(layer, any_dtype())));
        CASE(6, note((below(2) ? tn_layer_save : tn_layer_load)(any_path(), layer, NULL)));
        CASE(7, (tn_kv_cache_free(held.cache),
                 note(tn_kv_cache_new(layer, any_integer(), any_integer(), &held.cache))));
        CASE(8, note(tn_kv_cache_advance(held.cache, any_integer())));
    default:
        keep(tn_layer_forward(layer, X, OR_NULL(&options)));
    }
}

void make_holdings(void)
{
    for (int i = 0; i < SLOTS; i++) {
        tn_tensor *x = tn_ramp(TN_SHAPE(2, 2), 1, i, TN_FLOAT32);
        held.slots[i] = tn_retain(i % 2 ? x : tn_parameter(x));
    }
    held.archive = tn_archive_new();
    make_model();
    make_optimizer();
    tn_trace_begin();
    tn_tensor *input = tn_placeholder("a", TN_SHAPE(tn_dimension("a", 2), 2), TN_FLOAT32, NULL);
    tn_trace_output("b", tn_tanh(tn_trace_keep("c", tn_matmul(input, held.slots[0]))));
    REQUIRE(tn_trace_end(&held.graph) == TN_OK);
}

/* The variants past a switch's last case give its default more weight. */
const move moves[] = {
    {"create", create, 16, EFFECT_NONE},
    {"view", view, 12, EFFECT_NONE},
    {"compute", compute, 30, EFFECT_NONE},
    {"write_in_place", write_in_place, 7, EFFECT_WRITES_IF_OK},
    {"inspect", inspect, 8, EFFECT_NONE},
    {"differentiate", differentiate, 7, EFFECT_NONE},
    {"change_modes", change_modes, 6, EFFECT_NONE},
    {"trace", trace, 6, EFFECT_NONE},
    {"use_graph", use_graph, 12, EFFECT_WRITES},
    {"use_files", use_files, 8, EFFECT_NONE},
    {"optimize", optimize, 13, EFFECT_WRITES},
    {"use_model", use_model, 12, EFFECT_WRITES},
    {0},
};
