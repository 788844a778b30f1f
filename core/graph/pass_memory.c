/* The memory plan: each scratch buffer gets a place in an arena, from its first step to its last.
 * Free blocks are listed by size and joined with their neighbours, so each costs constant time.
 * The places are given from the first step on, or from the last one back if that takes less: in a
 * training step, the largest gradients come last, when the arena is in pieces. */
#include "graph/passes.h"

#include <stdlib.h>

enum { ALIGNMENT = 256, CLASSES = 64, BLOCKS_TO_TRY = 8, NONE = -1 };

typedef struct block {
    size_t start, bytes;
    int before, after;  /* by address */
    int earlier, later; /* in the list of its class, while it is free */
    bool free;
} block;

typedef struct arena {
    int buffer, last;
    int free[CLASSES];
} arena;

/* A scratch buffer's time. One that overwrites another has no life of its own, and lengthens that
 * one's. */
typedef struct life {
    int owner;   /* the buffer whose place it has, which may be itself; NONE if it needs none */
    int ends[2]; /* the first step and the last */
    int block;   /* NONE while it has none */
} life;

typedef struct planner {
    tn_tape *tape;
    block *blocks;
    int block_count;
    life *lives; /* for each buffer */
    arena *arenas;
    int arena_count, arena_capacity;
} planner;

static int class_of(size_t bytes)
{
    return 63 - __builtin_clzll(bytes);
}

static void list(planner *p, arena *a, int number)
{
    block *b = &p->blocks[number];
    int *first = &a->free[class_of(b->bytes)];
    b->free = true;
    b->earlier = NONE;
    b->later = *first;
    if (*first != NONE)
        p->blocks[*first].earlier = number;
    *first = number;
}

static void unlist(planner *p, arena *a, int number)
{
    block *b = &p->blocks[number];
    b->free = false;
    *(b->earlier == NONE ? &a->free[class_of(b->bytes)] : &p->blocks[b->earlier].later) = b->later;
    if (b->later != NONE)
        p->blocks[b->later].earlier = b->earlier;
}

static int add_block_after(planner *p, arena *a, int before, size_t bytes)
{
    int number = p->block_count++;
    block *b = &p->blocks[number];
    *b = (block){.bytes = bytes, .before = before, .after = NONE};
    if (before != NONE) {
        b->start = p->blocks[before].start + p->blocks[before].bytes;
        b->after = p->blocks[before].after;
        p->blocks[before].after = number;
    }
    *(b->after == NONE ? &a->last : &p->blocks[b->after].before) = number;
    return number;
}

static int best_fit(const planner *p, const arena *a, size_t bytes)
{
    int best = NONE;
    for (int size_class = class_of(bytes); best == NONE && size_class < CLASSES; size_class++)
        for (int number = a->free[size_class], tried = 0; number != NONE && tried < BLOCKS_TO_TRY;
             number = p->blocks[number].later, tried++)
            if (p->blocks[number].bytes >= bytes &&
                (best == NONE || p->blocks[number].bytes < p->blocks[best].bytes))
                best = number;
    return best;
}

static int take(planner *p, arena *a, size_t bytes)
{
    int number = best_fit(p, a, bytes);
    if (number == NONE && (a->last == NONE || !p->blocks[a->last].free))
        return add_block_after(p, a, a->last, bytes);
    number = number == NONE ? a->last : number; /* the arena's end moves out */
    unlist(p, a, number);
    size_t had = p->blocks[number].bytes;
    p->blocks[number].bytes = bytes;
    if (had > bytes)
        list(p, a, add_block_after(p, a, number, had - bytes));
    return number;
}

static void absorb_next(planner *p, arena *a, int number)
{
    block *b = &p->blocks[number];
    b->bytes += p->blocks[b->after].bytes;
    b->after = p->blocks[b->after].after;
    *(b->after == NONE ? &a->last : &p->blocks[b->after].before) = number;
}

static void give_back(planner *p, arena *a, int number)
{
    int before = p->blocks[number].before, after = p->blocks[number].after;
    if (after != NONE && p->blocks[after].free) {
        unlist(p, a, after);
        absorb_next(p, a, number);
    }
    if (before != NONE && p->blocks[before].free) {
        unlist(p, a, before);
        absorb_next(p, a, number = before);
    }
    list(p, a, number);
}

static void empty(planner *p, arena *a)
{
    p->tape->buffers[a->buffer].bytes = 0;
    a->last = NONE;
    for (int i = 0; i < CLASSES; i++)
        a->free[i] = NONE;
}

static tn_status arena_for(planner *p, int buffer, arena **found)
{
    tn_device *device = p->tape->buffers[buffer].device;
    tn_memory_kind kind = p->tape->buffers[buffer].kind;
    for (int i = 0; i < p->arena_count; i++) {
        const tn_buffer *home = &p->tape->buffers[p->arenas[i].buffer];
        *found = &p->arenas[i];
        if (home->device == device && home->kind == kind)
            return TN_OK;
    }
    if (TN_RESERVE(p->arenas, p->arena_capacity, p->arena_count + 1))
        return TN_ERROR_MEMORY;
    arena *a = *found = &p->arenas[p->arena_count];
    if (tn_tape_add_buffer(p->tape, device, kind, 0, &a->buffer))
        return TN_ERROR_MEMORY;
    p->arena_count++;
    p->tape->buffers[a->buffer].role = TN_ROLE_ARENA;
    empty(p, a);
    return TN_OK;
}

/* An input of a map that ends here, and whose place the output may take: it is in the cache. */
static int input_to_overwrite(const planner *p, int position, const tn_use *output)
{
    const tn_step *step = p->tape->steps[position];
    const tn_buffer *wanted = &p->tape->buffers[output->buffer];
    for (int i = 0; tn_is_kind(step, TN_KERNEL_MAP) && i < step->input_count; i++) {
        int number = step->uses[i].buffer, uses = 0;
        const tn_buffer *buffer = &p->tape->buffers[number];
        tn_use in_place = *output;
        in_place.buffer = number;
        for (int k = 0; k < tn_use_count(step); k++)
            uses += step->uses[k].buffer == number || step->uses[k].buffer == output->buffer;
        if (p->lives[number].owner != NONE && buffer->last_touch == position && uses == 2 &&
            buffer->bytes == wanted->bytes && buffer->kind == wanted->kind &&
            tn_same_use(&step->uses[i], &in_place, step->rank))
            return number;
    }
    return NONE;
}

static void find_lives(planner *p, int position, bool reuse)
{
    const tn_step *step = p->tape->steps[position];
    for (int i = 0; i < tn_use_count(step); i++) {
        const int number = step->uses[i].buffer;
        tn_buffer *buffer = &p->tape->buffers[number];
        if (buffer->role == TN_ROLE_SCRATCH && buffer->constant)
            buffer->role = TN_ROLE_FIXED;
        if (buffer->role != TN_ROLE_SCRATCH || p->lives[number].owner != NONE)
            continue;
        const int input = reuse && i >= step->input_count
                              ? input_to_overwrite(p, position, &step->uses[i])
                              : NONE;
        const int owner = input == NONE ? number : p->lives[input].owner;
        if (input != NONE)
            p->tape->buffers[input].last_touch = TN_NO_STEP; /* no second output may have it */
        p->lives[number] = (life){owner, {position}, NONE};
        p->lives[owner].ends[1] = reuse ? buffer->last_touch : p->tape->step_count;
    }
}

static tn_status place(planner *p, int number)
{
    arena *a = NULL;
    if (arena_for(p, number, &a))
        return TN_ERROR_MEMORY;
    tn_buffer *buffer = &p->tape->buffers[number], *home = &p->tape->buffers[a->buffer];
    p->lives[number].block = take(p, a, (buffer->bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT);
    const block *taken = &p->blocks[p->lives[number].block];
    buffer->home = a->buffer;
    buffer->base = (int64_t)taken->start;
    const size_t end = taken->start + taken->bytes;
    home->bytes = end > home->bytes ? end : home->bytes;
    if (end >> 62)
        return tn_fail(TN_ERROR_MEMORY, "the graph needs more memory than can be addressed");
    return TN_OK;
}

static tn_status plan_step(planner *p, int position, bool backward)
{
    const tn_step *step = p->tape->steps[position];
    tn_status status = TN_OK;
    for (int i = 0; !status && i < tn_use_count(step); i++) {
        const int owner = p->lives[step->uses[i].buffer].owner;
        if (owner != NONE && p->lives[owner].block == NONE)
            status = place(p, owner);
    }
    for (int i = 0; !status && i < tn_use_count(step); i++) {
        const int owner = p->lives[step->uses[i].buffer].owner;
        arena *a = NULL;
        if (owner == NONE || p->lives[owner].block == NONE ||
            p->lives[owner].ends[!backward] != position || (status = arena_for(p, owner, &a)))
            continue;
        give_back(p, a, p->lives[owner].block);
        p->lives[owner].block = NONE;
    }
    return status;
}

static tn_status plan(planner *p, bool backward, size_t *bytes)
{
    const int count = p->tape->step_count;
    p->block_count = 0;
    for (int i = 0; i < p->arena_count; i++)
        empty(p, &p->arenas[i]);
    tn_status status = TN_OK;
    for (int i = 0; !status && i < count; i++)
        status = plan_step(p, backward ? count - 1 - i : i, backward);
    *bytes = 0;
    for (int i = 0; i < p->arena_count; i++)
        *bytes += p->tape->buffers[p->arenas[i].buffer].bytes;
    return status;
}

static tn_status plan_the_smaller_way(planner *p, bool reuse)
{
    const int buffer_count = p->tape->buffer_count;
    for (int i = 0; i < buffer_count; i++)
        p->lives[i].owner = NONE;
    for (int position = 0; position < p->tape->step_count; position++)
        tn_tape_note(p->tape, position);
    for (int position = 0; position < p->tape->step_count; position++)
        find_lives(p, position, reuse);

    size_t forward, backward = 0;
    tn_status status = plan(p, false, &forward);
    if (!status && reuse)
        status = plan(p, true, &backward);
    if (!status && backward > forward)
        status = plan(p, false, &forward);
    for (int i = 0; !status && i < buffer_count; i++) {
        if (p->lives[i].owner == NONE)
            continue;
        p->tape->buffers[i].home = p->tape->buffers[p->lives[i].owner].home;
        p->tape->buffers[i].base = p->tape->buffers[p->lives[i].owner].base;
    }
    return status;
}

tn_status tn_plan_memory(tn_tape *tape, bool reuse)
{
    size_t count = (size_t)tape->buffer_count + 1;
    planner p = {tape, .blocks = calloc(count, sizeof(block)),
                 .lives = calloc(count, sizeof(life))};
    tn_status status = p.blocks && p.lives ? plan_the_smaller_way(&p, reuse)
                                           : tn_fail_host_memory(count * sizeof(block));
    free(p.blocks);
    free(p.lives);
    free(p.arenas);
    return status;
}
