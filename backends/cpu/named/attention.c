/* Attention and its gradients, a block of queries at a time, and the masked softmax in them. */
#include "named.h"

#include <math.h>
#include <string.h>

enum { QUERY, KEY, VALUE, MASK };
enum { IS_CAUSAL, OFFSET, SCALE };
enum { SPAN = TN_ATTENTION_SPAN, LEAST_BLOCK = 16, CACHED_SCORES = 1 << 17 };
_Static_assert((SPAN & (SPAN - 1)) == 0, "a block, which is a span halved, must divide it");

/* A batch of matrices, where they lie. */
typedef struct matrices {
    tn_shape shape;
    tn_operand operand;
} matrices;

typedef struct attention {
    const cpu_isa *isa;
    bool causal;
    int64_t offset;
    float scale;
    int64_t queries, keys, width, value_width;
    int64_t sharing; /* the heads that have one key head */
    int64_t block_rows, blocks;
    matrices in[MASK + 1], grad;
    float *to[VALUE + 1];
} attention;

static matrices matrices_of(tn_tensor *x, tn_status *status)
{
    if (*status == TN_OK)
        *status = tn_status_of(x);
    return *status == TN_OK ? (matrices){tn_shape_of(x), tn_operand_of(x)} : (matrices){0};
}

static matrices with_dense_rows(tn_tensor *x, tn_status *status)
{
    return matrices_of(tn_operand_of(x).strides[tn_rank(x) - 1] == 1 ? x : tn_copy(x), status);
}

static cpu_view rows_from(const matrices *m, int64_t matrix, int64_t row)
{
    const int rows = m->shape.rank - 2;
    tn_operand operand = m->operand;
    operand.offset += row * operand.strides[rows];
    for (int axis = rows - 1; axis >= 0 && matrix > 0; axis--) {
        operand.offset += matrix % m->shape.sizes[axis] * operand.strides[axis];
        matrix /= m->shape.sizes[axis];
    }
    return (cpu_view){cpu_address(&operand), operand.strides[rows], operand.strides[rows + 1]};
}

/* ---- The masked softmax ---- */

static int64_t keys_seen(const attention *a, int64_t query)
{
    return a->causal ? cpu_greatest(cpu_least(query + a->offset + 1, a->keys), 0) : a->keys;
}

/* By bits, because a branch on the mask would be mispredicted. */
static void hide(float *scores, const uint8_t *shown, int64_t stride, int64_t count)
{
    const uint32_t minus_infinity = 0xFF800000;
    uint32_t *bits = (void *)scores;
    for (int64_t i = 0; i < count; i++)
        bits[i] = ((bits[i] ^ minus_infinity) & (0U - (shown[i * stride] != 0))) ^ minus_infinity;
}

static void apply_mask(const attention *a, int64_t head, int64_t query, float *scores,
                       int64_t count)
{
    const cpu_view mask = rows_from(&a->in[MASK], head, query);
    if (a->in[MASK].operand.dtype == TN_BOOL)
        hide(scores, (const uint8_t *)mask.data, mask.column_stride, count);
    else
        for (int64_t i = 0; i < count; i++)
            scores[i] += ((const float *)mask.data)[i * mask.column_stride];
}

static void weigh(const attention *a, int64_t head, int64_t query, float *to, const float *scores,
                  int64_t count)
{
    const cpu_row_loops *loops = a->isa->rows;
    const int64_t seen = keys_seen(a, query);
    cpu_affine map = cpu_scaling(0, a->scale);
    loops->affine(to, scores, &map, seen);
    if (a->in[MASK].operand.buffer)
        apply_mask(a, head, query, to, seen);
    const float top = loops->largest(to, seen);
    const double total = loops->sum_of_exps(to, to, top == -INFINITY ? 0 : top, seen);
    map.factor = total == 0 ? 1 : (float)(1 / total);
    loops->affine(to, to, &map, seen);
    const float hidden = 0 * map.factor; /* NaN, if the row is */
    for (int64_t i = seen; i < count; i++)
        to[i] = hidden;
}

/* `x` has a row for each query. */
static tn_status pose_masking(attention *a, const tn_op_call *call, const tn_tensor *x,
                              double default_scale)
{
    const double scale = call->attributes[SCALE].number;
    tn_tensor *mask = call->inputs[call->input_count - 1];
    tn_status status = TN_OK;
    a->causal = call->attributes[IS_CAUSAL].integer;
    a->offset = call->attributes[OFFSET].integer;
    a->scale = (float)(isnan(scale) ? default_scale : scale);
    a->queries = tn_size(x, -2);
    if (mask) {
        tn_shape shape = tn_shape_of(x);
        shape.sizes[shape.rank - 1] = a->keys;
        if (!tn_dtype_in(tn_dtype_of(mask), TN_ONLY(TN_BOOL) | CPU_SINGLE))
            mask = tn_astype(mask, TN_FLOAT32);
        a->in[MASK] = matrices_of(tn_broadcast_to(mask, shape), &status);
    }
    return status;
}

static void weights_row(const void *context, int64_t row, cpu_workspace *space)
{
    (void)space;
    const attention *a = context;
    const int64_t head = row / a->queries, query = row % a->queries;
    weigh(a, head, query, a->to[0] + row * a->keys,
          (const float *)rows_from(&a->in[0], head, query).data, a->keys);
}

tn_status cpu_attention_weights(cpu_device *device, const tn_op_call *call)
{
    tn_tensor *scores = call->inputs[0];
    attention a = {device->isa, .keys = tn_size(scores, -1),
                   .to = {cpu_elements(call->outputs[0])}};
    if (cpu_rows_are_short(tn_element_count(scores) / a.keys, a.keys))
        return TN_ERROR_UNSUPPORTED;
    tn_status status = pose_masking(&a, call, scores, 1);
    a.in[0] = with_dense_rows(scores, &status);
    if (status != TN_OK)
        return status;
    return cpu_run_items(device, tn_element_count(scores) / a.keys, 10 * a.keys, weights_row, &a);
}

/* ---- Attention ---- */

/* Some queries of one head, and the keys that their span sees. */
typedef struct block {
    int64_t head, first, rows, keys;
    cpu_view query, key, value;
    cpu_view weights; /* in the first tile */
} block;

static float *row_of(cpu_view view, int64_t row)
{
    return (float *)view.data + row * view.row_stride;
}

static block weigh_block(const attention *a, int64_t number, cpu_workspace *space)
{
    block b = {number / a->blocks, .first = number % a->blocks * a->block_rows};
    b.rows = cpu_least(a->block_rows, a->queries - b.first);
    b.keys = keys_seen(a, cpu_round_up(b.first + 1, SPAN) - 1);
    b.query = rows_from(&a->in[QUERY], b.head, b.first);
    b.key = rows_from(&a->in[KEY], b.head / a->sharing, 0);
    b.value = rows_from(&a->in[VALUE], b.head / a->sharing, 0);
    b.weights = cpu_rows_at(space->tiles[0], cpu_round_up(b.keys + 1, 16));
    cpu_multiply(
        a->isa,
        (cpu_product){b.rows, b.keys, a->width, b.query, cpu_transposed(b.key), .sums = b.weights},
        space);
    for (int64_t row = 0; row < b.rows; row++)
        weigh(a, b.head, b.first + row, row_of(b.weights, row), row_of(b.weights, row), b.keys);
    return b;
}

/* The block's rows of `result` = factors (rows, keys) by right (keys, width). */
static void mix(const attention *a, const block *b, cpu_view factors, cpu_view right, int64_t width,
                float *result, cpu_workspace *space)
{
    float *to = result + (b->head * a->queries + b->first) * width;
    if (b->keys == 0)
        memset(to, 0, (size_t)(b->rows * width) * sizeof *to);
    cpu_multiply(
        a->isa,
        (cpu_product){b->rows, width, b->keys, factors, right, .sums = cpu_rows_at(to, width)},
        space);
}

static void attend(const void *context, int64_t number, cpu_workspace *space)
{
    const attention *a = context;
    const block b = weigh_block(a, number, space);
    mix(a, &b, b.weights, b.value, a->value_width, a->to[0], space);
}

/* totals (keys, width) += the transpose of factors (rows, keys) by right (rows, width). */
static void spread(const attention *a, const block *b, cpu_view factors, cpu_view right,
                   int64_t width, float *totals, cpu_workspace *space)
{
    enum { KEYS = 252, ROWS = 64 };
    float turned[KEYS * ROWS];
    for (int64_t row = 0; row < b->rows; row += ROWS) {
        for (int64_t key = 0; key < b->keys; key += KEYS) {
            const cpu_product product = {cpu_least(KEYS, b->keys - key),
                                         width,
                                         cpu_least(ROWS, b->rows - row),
                                         cpu_rows_at(turned, ROWS),
                                         cpu_view_from(right, row, 0, sizeof(float)),
                                         cpu_rows_at(totals + key * width, width),
                                         .accumulate = true};
            const cpu_view from = cpu_transposed(cpu_view_from(factors, row, key, sizeof(float)));
            a->isa->move(&product.left, &from, product.rows, product.depth, sizeof(float));
            cpu_multiply(a->isa, product, space);
        }
    }
}

/* One thread takes all the blocks that add to the gradients of one key head. */
static void attend_backward(const void *context, int64_t key_head, cpu_workspace *space)
{
    const attention *a = context;
    const int64_t blocks = a->sharing * a->blocks;
    float *key_grad = a->to[KEY] + key_head * a->keys * a->width;
    float *value_grad = a->to[VALUE] + key_head * a->keys * a->value_width;
    memset(key_grad, 0, (size_t)(a->keys * a->width) * sizeof(float));
    memset(value_grad, 0, (size_t)(a->keys * a->value_width) * sizeof(float));
    for (int64_t number = key_head * blocks; number < (key_head + 1) * blocks; number++) {
        const block b = weigh_block(a, number, space);
        const cpu_view grad = rows_from(&a->grad, b.head, b.first);
        const cpu_view slopes = cpu_rows_at(space->tiles[1], b.weights.row_stride);
        spread(a, &b, b.weights, grad, a->value_width, value_grad, space);
        cpu_multiply(a->isa,
                     (cpu_product){b.rows, b.keys, a->value_width, grad, cpu_transposed(b.value),
                                   .sums = slopes},
                     space);
        for (int64_t row = 0; row < b.rows; row++)
            a->isa->rows->softmax_backward(row_of(slopes, row), row_of(slopes, row),
                                           row_of(b.weights, row), a->scale, b.keys);
        mix(a, &b, slopes, b.key, a->width, a->to[QUERY], space);
        spread(a, &b, slopes, b.query, a->width, key_grad, space);
    }
}

static tn_status run_attention(cpu_device *device, const tn_op_call *call, bool backward)
{
    tn_tensor *const *in = call->inputs + backward;
    const int rank = tn_rank(in[QUERY]);
    const int64_t heads = cpu_span(in[QUERY], 0, rank - 2);
    const int64_t key_heads = cpu_span(in[KEY], 0, rank - 2);
    attention a = {device->isa,
                   .keys = tn_size(in[KEY], -2),
                   .width = tn_size(in[KEY], -1),
                   .value_width = tn_size(in[VALUE], -1),
                   .sharing = heads / key_heads,
                   .block_rows = SPAN};
    while (a.block_rows > LEAST_BLOCK &&
           a.block_rows * a.keys > (a.block_rows == SPAN ? CACHED_SCORES : CPU_TILE_FLOATS / 2))
        a.block_rows /= 2;
    const bool broadcasts = cpu_span(in[QUERY], 0, rank - 3) != cpu_span(in[KEY], 0, rank - 3);
    const bool one_long_task = backward && key_heads == 1 && tn_size(in[QUERY], -2) > SPAN;
    if (broadcasts || one_long_task || a.block_rows * (a.keys + 16) > CPU_TILE_FLOATS)
        return TN_ERROR_UNSUPPORTED;

    tn_status status = cpu_prepare_multiply(a.isa);
    if (status == TN_OK)
        status = pose_masking(&a, call, in[QUERY], 1 / sqrt((double)a.width));
    for (int i = QUERY; i <= VALUE; i++) {
        a.in[i] = with_dense_rows(in[i], &status);
        a.to[i] = i < call->output_count ? cpu_elements(call->outputs[i]) : NULL;
    }
    if (backward)
        a.grad = with_dense_rows(call->inputs[0], &status);
    if (status != TN_OK)
        return status;
    a.blocks = cpu_parts(a.queries, a.block_rows);
    const int64_t work = (cpu_least(a.queries, a.block_rows) + 8) * a.keys * (a.width + 10);
    return backward ? cpu_run_items(device, key_heads, 3 * work * a.sharing, attend_backward, &a)
                    : cpu_run_items(device, heads * a.blocks, work, attend, &a);
}

tn_status cpu_attention(cpu_device *device, const tn_op_call *call)
{
    return run_attention(device, call, false);
}

tn_status cpu_attention_backward(cpu_device *device, const tn_op_call *call)
{
    return run_attention(device, call, true);
}
