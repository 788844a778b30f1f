/* From tensors to launches. */
#include "dispatch/launch.h"

#include "dispatch/space.h"
#include "dispatch/trace.h"

#include <inttypes.h>

static tn_status check_stored(tn_tensor *const *tensors, int count)
{
    for (int i = 0; i < count; i++) {
        if (tn_failed(tensors[i]))
            return tn_status_of(tensors[i]);
        if (tensors[i]->form != TN_FORM_STORED)
            return tn_fail(TN_ERROR_PLUGIN, "a value was read that the op's record does not save");
    }
    return TN_OK;
}

static tn_tensor *new_result(const tn_tensor *beside, tn_shape shape, tn_dtype dtype)
{
    return tn_empty_on(beside->device, tn_this_thread.memory, shape, dtype);
}

static tn_tensor *result_or_error(tn_status status, tn_tensor *result)
{
    return status ? tn_error(status) : result;
}

/* The usual case needs no space: every operand is one run of elements. */
static bool describe_runs(const tn_map *map, tn_operand *operands)
{
    static const int64_t unit = 1;
    for (int i = 0; i < map->input_count + map->output_count; i++) {
        const tn_tensor *x =
            i < map->input_count ? map->inputs[i] : map->outputs[i - map->input_count];
        if (!x->contiguous || x->count != map->outputs[0]->count)
            return false;
        operands[i] = (tn_operand){x->storage->buffer, x->layout.offset, &unit, x->dtype};
    }
    return true;
}

tn_status tn_launch_map(const tn_map *map)
{
    const tn_tensor *first = map->outputs[0];
    if (first->count == 0)
        return TN_OK;
    tn_space space;
    if (describe_runs(map, space.operands))
        return tn_kernel_launch(map->kernel, first->device,
                                &(tn_launch){.rank = 1,
                                             .shape = &first->count,
                                             .input_count = map->input_count,
                                             .output_count = map->output_count,
                                             .inputs = space.operands,
                                             .outputs = space.operands + map->input_count,
                                             .immediates = map->immediates});
    tn_space_start(&space, &first->layout.shape);
    for (int i = 0; i < map->input_count; i++)
        tn_space_add(&space, map->inputs[i]);
    for (int i = 0; i < map->output_count; i++)
        tn_space_add(&space, map->outputs[i]);
    if (!first->contiguous) /* then the program never asks for TN_OPCODE_INDEX */
        tn_space_sort(&space, 0, space.rank, map->input_count);
    tn_space_merge(&space, 0, space.rank);
    return tn_space_launch(&space, map->kernel, first->device, map->output_count,
                           (tn_launch){.immediates = map->immediates});
}

static tn_status kernel_giving(tn_builder *builder, int value, tn_kernel_spec spec,
                               tn_kernel **kernel)
{
    tn_built built;
    tn_status status = tn_builder_finish(builder, &value, 1, &built);
    spec.program = &built.program;
    return status ? status : tn_kernel_for(&spec, kernel);
}

static int load_as(tn_builder *builder, int source, tn_dtype stored, tn_dtype dtype)
{
    return tn_build_cast(builder, tn_build_source(builder, TN_OPCODE_LOAD, stored, source), dtype);
}

static tn_status store(tn_builder *builder, int value, tn_tensor *const *inputs, int input_count,
                       tn_tensor *destination)
{
    tn_map map = {
        .inputs = inputs, .input_count = input_count, .outputs = &destination, .output_count = 1};
    tn_status status = kernel_giving(builder, tn_build_cast(builder, value, destination->dtype),
                                     (tn_kernel_spec){.kind = TN_KERNEL_MAP}, &map.kernel);
    return status ? status : tn_launch_map(&map);
}

tn_status tn_launch_copy(tn_tensor *destination, tn_tensor *source)
{
    tn_status status = check_stored(TN_INPUTS(source, destination), 2);
    if (status)
        return status;
    tn_builder builder;
    tn_builder_start(&builder);
    return store(&builder, load_as(&builder, 0, source->dtype, source->dtype), &source, 1,
                 destination);
}

static tn_tensor *filled(tn_tensor *x, int32_t value)
{
    if (tn_failed(x))
        return x;
    tn_builder builder;
    tn_builder_start(&builder);
    tn_number constant = tn_number_as((tn_number){.int64 = value}, false, TN_INT32);
    return result_or_error(
        store(&builder, tn_build_constant(&builder, TN_INT32, constant), NULL, 0, x), x);
}

tn_tensor *tn_fresh_copy(tn_tensor *x, tn_dtype dtype)
{
    tn_status status = check_stored(&x, 1);
    if (status)
        return tn_error(status);
    tn_tensor *copy = new_result(x, x->layout.shape, dtype);
    return result_or_error(tn_launch_copy(copy, x), copy);
}

tn_tensor *tn_stretch(tn_tensor *x, const tn_shape *shape)
{
    if (tn_failed(x))
        return tn_pass_error(x);
    tn_layout layout = {.shape = *shape, .offset = x->layout.offset};
    for (int own = 0, axis = shape->rank - x->layout.shape.rank; axis < shape->rank; own++, axis++)
        if (x->layout.shape.sizes[own] == shape->sizes[axis])
            layout.strides[axis] = x->layout.strides[own];
    return tn_view(x, &layout);
}

/* Runs a reduce kernel over `shape`, into a result that has size 1 on the axes in `mask`. */
static tn_status launch_fold(const tn_map *map, const tn_shape *shape, uint32_t mask, bool in_order,
                             const tn_tensor *result)
{
    tn_space space;
    tn_space_start(&space, shape);
    for (int i = 0; i < map->input_count; i++)
        tn_space_add(&space, map->inputs[i]);
    tn_space_add(&space, result);
    int kept = space.rank;
    for (int axis = space.rank - 1; axis >= 0; axis--)
        if (mask >> axis & 1)
            tn_space_move(&space, axis, --kept);
    if (!in_order)
        tn_space_sort(&space, kept, space.rank, 0);
    int inner = tn_space_merge(&space, kept, space.rank);
    tn_space_merge(&space, 0, kept);
    if (inner == 0)
        tn_space_insert(&space, space.rank, ++inner);
    return tn_space_launch(&space, map->kernel, result->device, 1,
                           (tn_launch){.inner_rank = inner, .immediates = map->immediates});
}

static tn_tensor *as_reduced(tn_tensor *result, const tn_shape *shape, uint32_t mask, bool keep)
{
    tn_layout layout;
    tn_shape reduced = tn_shape_reduced(shape, mask, keep);
    tn_layout_contiguous(&layout, &reduced);
    return tn_view(result, &layout);
}

tn_tensor *tn_fold_axes(tn_tensor *x, tn_fold fold, uint32_t mask, bool keep, tn_dtype dtype)
{
    tn_status status = check_stored(&x, 1);
    if (status)
        return tn_error(status);
    const tn_shape *shape = &x->layout.shape;
    tn_tensor *result = new_result(x, tn_shape_reduced(shape, mask, true), dtype);
    if (tn_failed(result) || x->count == 0)
        return as_reduced(filled(result, fold == TN_FOLD_PRODUCT), shape, mask, keep);

    tn_builder builder;
    tn_map map = {.inputs = &x, .input_count = 1};
    tn_builder_start(&builder);
    status = kernel_giving(
        &builder, load_as(&builder, 0, x->dtype, tn_fold_dtype(x->dtype)),
        (tn_kernel_spec){.kind = TN_KERNEL_REDUCE, .fold = fold, .output_dtype = dtype},
        &map.kernel);
    if (!status)
        status = launch_fold(&map, shape, mask, fold == TN_FOLD_ARGMAX || fold == TN_FOLD_ARGMIN,
                             result);
    return as_reduced(result_or_error(status, result), shape, mask, keep);
}

tn_tensor *tn_launch_sum(const tn_map *map, const tn_shape *shape, uint32_t mask, bool keep,
                         tn_dtype dtype)
{
    tn_tensor *result = new_result(map->inputs[0], tn_shape_reduced(shape, mask, true), dtype);
    if (tn_failed(result))
        return result;
    return as_reduced(result_or_error(launch_fold(map, shape, mask, false, result), result), shape,
                      mask, keep);
}

/* The program sum + bias, whose inputs are those two. */
static int add_bias(tn_builder *builder, tn_dtype dtype)
{
    tn_dtype wide = tn_compute_dtype(dtype);
    tn_builder_start(builder);
    int terms[2];
    terms[0] = load_as(builder, 0, wide, wide);
    terms[1] = load_as(builder, 1, dtype, wide);
    return tn_build_cast(builder, tn_build(builder, TN_OPCODE_ADD, wide, terms), dtype);
}

/* Rows that share one right side are one taller matrix. */
static void merge_batches(tn_space *space)
{
    int rows = tn_space_merge(space, 0, space->rank - 3);
    if (rows > 0 && space->shape[rows] == 1 && space->strides[1][rows - 1] == 0)
        tn_space_remove(space, rows--);
    while (rows > 0 && space->shape[rows] > 1 && tn_space_join(space, rows - 1))
        rows--;
}

static tn_status launch_product(tn_tensor *a, tn_tensor *b, tn_tensor *bias, tn_tensor *result)
{
    tn_space space;
    tn_space_start(&space, &result->layout.shape);
    int n = space.rank - 1, m = n - 1, k = n + 1;
    int64_t *left = tn_space_add(&space, a), *right = tn_space_add(&space, b);
    if (bias)
        tn_space_add(&space, bias);
    tn_space_add(&space, result);
    tn_space_insert(&space, k, tn_size(a, -1));
    left[k] = left[n];
    left[n] = 0;
    right[k] = right[m];
    right[m] = 0;
    merge_batches(&space);

    tn_kernel_spec spec = {
        .kind = TN_KERNEL_MATMUL, .dtype = a->dtype, .output_dtype = result->dtype};
    tn_builder builder;
    tn_kernel *kernel = NULL;
    tn_status status = bias ? kernel_giving(&builder, add_bias(&builder, a->dtype), spec, &kernel)
                            : tn_kernel_for(&spec, &kernel);
    return status ? status
                  : tn_space_launch(&space, kernel, a->device, 1, (tn_launch){.inner_rank = 1});
}

tn_tensor *tn_matrix_product(tn_tensor *a, tn_tensor *b, tn_tensor *bias)
{
    tn_status status = check_stored(TN_INPUTS(a, b, bias), bias ? 3 : 2);
    if (status)
        return tn_error(status);
    tn_shape shape = a->layout.shape, right = b->layout.shape;
    shape.sizes[shape.rank - 1] = right.sizes[right.rank - 2] = 1;
    status = tn_broadcast_with(&shape, &right);
    tn_tensor *result = status ? tn_error(status) : new_result(a, shape, a->dtype);
    if (tn_failed(result) || result->count == 0)
        return result;
    bool no_terms = tn_size(a, -1) == 0;
    if (no_terms && !bias)
        return filled(result, 0);
    status = no_terms ? TN_ERROR_UNSUPPORTED : launch_product(a, b, bias, result);
    if (status != TN_ERROR_UNSUPPORTED || !bias)
        return result_or_error(status, result);

    tn_dtype wide = tn_compute_dtype(a->dtype);
    /* A sum that has a buffer of its own can be fused away again. */
    tn_tensor *sum = wide == a->dtype && !a->device->defer ? result : new_result(a, shape, wide);
    status = tn_status_of(no_terms ? filled(sum, 0) : sum);
    if (!status && !no_terms)
        status = launch_product(a, b, NULL, sum);
    tn_builder builder;
    if (!status)
        status = store(&builder, add_bias(&builder, a->dtype), TN_INPUTS(sum, bias), 2, result);
    return result_or_error(status, result);
}

static tn_status launch_indexed(tn_space *space, tn_kernel_spec spec, const tn_tensor *indexed,
                                int axis, bool allow_negative)
{
    int64_t limit = indexed->layout.shape.sizes[axis];
    if (limit == 0)
        return tn_fail(TN_ERROR_INDEX, "every index is out of range for an axis of size 0");
    spec.dtype = spec.output_dtype = indexed->dtype;
    tn_launch launch = {.inner_rank = spec.kind == TN_KERNEL_SCATTER,
                        .index_stride = indexed->layout.strides[axis],
                        .index_minimum = allow_negative ? -limit : 0,
                        .index_limit = limit};
    tn_kernel *kernel;
    tn_status status = tn_kernel_for(&spec, &kernel);
    return status ? status : tn_space_launch(space, kernel, indexed->device, 1, launch);
}

tn_tensor *tn_gather(tn_tensor *x, tn_tensor *indices, int axis, const tn_shape *shape,
                     bool allow_negative)
{
    tn_status status = check_stored(TN_INPUTS(x, indices), 2);
    tn_tensor *result = status ? tn_error(status) : new_result(x, *shape, x->dtype);
    if (tn_failed(result) || result->count == 0)
        return result;
    /* In a transposed tensor each element that is read would cost a cache line. */
    if (result->count >= x->count / 4 && tn_layout_is_transposed(&x->layout) &&
        !tn_layout_repeats(&x->layout) && tn_failed(x = tn_fresh_copy(x, x->dtype)))
        return x;
    tn_space space;
    tn_space_start(&space, shape);
    tn_space_add(&space, x)[axis] = 0;
    tn_space_add(&space, indices);
    tn_space_add(&space, result);
    tn_space_merge(&space, 0, space.rank);
    status =
        launch_indexed(&space, (tn_kernel_spec){.kind = TN_KERNEL_GATHER}, x, axis, allow_negative);
    return result_or_error(status, result);
}

tn_status tn_scatter_into(tn_tensor *x, tn_tensor *indices, tn_tensor *updates, int axis,
                          const tn_shape *shape, tn_fold fold)
{
    tn_status status = check_stored(TN_INPUTS(x, indices, updates), 3);
    if (status || tn_shape_count(shape) == 0)
        return status;
    tn_space space;
    tn_space_start(&space, shape);
    tn_space_add(&space, updates);
    tn_space_add(&space, indices);
    tn_space_add(&space, x)[axis] = 0;
    tn_space_move(&space, axis, space.rank - 1);
    tn_space_merge(&space, 0, space.rank - 1);
    return launch_indexed(&space, (tn_kernel_spec){.kind = TN_KERNEL_SCATTER, .fold = fold}, x,
                          axis, true);
}
