/* argsort and sort, a radix sort of words. A word is an element's position in its low bits, and
 * above that the leading bits in which keys differ. Where those tie, the next bits take their
 * place. */
#include "keys.h"

#include <string.h>

enum { AXIS, DESCENDING };
enum { FEW = 24, MOST_DIGIT_BITS = 11, MOST_DIGITS = 1 << MOST_DIGIT_BITS, CHUNKS = 16 };
enum { LONG_LINE = 1 << 16 };
enum { MOST_WORD_BITS = 3 * MOST_DIGIT_BITS }; /* of a key. More would seldom decide anything */

typedef struct sort_job {
    cpu_keyed keyed;
    void *to;          /* or NULL, if the words are all that is wanted */
    bool gives_values; /* which are integers, and else positions */
} sort_job;

typedef struct range {
    uint64_t least, greatest;
} range;

/* One line. Its keys and words have an element for each of the line's. */
typedef struct line {
    const sort_job *job;
    int64_t number, length;
    uint64_t *keys, *words;
    uint64_t *spare; /* for a run, from its start */
    uint64_t least;
    int key_bits, position_bits; /* of a key less the least, and of a position */
} line;

static int bit_length(uint64_t value)
{
    return value ? 64 - __builtin_clzll(value) : 0;
}

static line line_in(const sort_job *job, int64_t number, uint64_t *room)
{
    const int64_t length = job->keyed.lines.length;
    return (line){job,
                  number,
                  length,
                  room,
                  room + length,
                  room + 2 * length,
                  .position_bits = bit_length((uint64_t)length)};
}

static range load_keys(const line *l, int64_t first, int64_t end)
{
    range found = {UINT64_MAX, 0};
    cpu_load_keys(&l->job->keyed, l->number, first, end - first, l->keys + first);
    for (int64_t i = first; i < end; i++) {
        found.least = l->keys[i] < found.least ? l->keys[i] : found.least;
        found.greatest = l->keys[i] > found.greatest ? l->keys[i] : found.greatest;
    }
    return found;
}

static void set_range(line *l, range keys)
{
    l->least = keys.least;
    l->key_bits = bit_length(keys.greatest - keys.least);
}

/* How many of the lowest `bits` of a key are left out of its word. */
static int bits_left(const line *l, int bits)
{
    return bits - (int)cpu_least(bits, cpu_least(MOST_WORD_BITS, 64 - l->position_bits));
}

static uint64_t word_of(const line *l, uint64_t position, int left_out)
{
    return (l->keys[position] - l->least) >> left_out << l->position_bits | position;
}

static uint64_t position_in(const line *l, uint64_t word)
{
    return word & ((UINT64_C(1) << l->position_bits) - 1);
}

/* No two words are equal, so a word's place is the number of those below it. */
static void place_by_counting(uint64_t *to, const uint64_t *words, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        int64_t place = 0;
        for (int64_t other = 0; other < count; other++)
            place += words[other] < words[i];
        to[place] = words[i];
    }
}

static void place_by_digit(uint64_t *to, const uint64_t *words, int64_t count, int shift, int bits)
{
    const uint64_t mask = (UINT64_C(1) << bits) - 1;
    int64_t places[MOST_DIGITS];
    memset(places, 0, sizeof *places << bits);
    for (int64_t i = 0; i < count; i++)
        places[words[i] >> shift & mask]++;
    for (int64_t digit = 0, before = 0; digit < INT64_C(1) << bits; digit++) {
        const int64_t own = places[digit];
        places[digit] = before;
        before += own;
    }
    for (int64_t i = 0; i < count; i++)
        to[places[words[i] >> shift & mask]++] = words[i];
}

/* Orders a run of words, whose positions rise, by that many bits above the position. */
static void order_words(const line *l, int64_t first, int64_t count, int bits)
{
    uint64_t *from = l->words + first, *to = l->spare;
    const int widest = (int)cpu_least(MOST_DIGIT_BITS, bit_length((uint64_t)count) - 1);
    for (int done = 0, width; done < bits && count > 1; done += width) {
        width = count <= FEW ? bits : (int)cpu_parts(bits - done, cpu_parts(bits - done, widest));
        if (count <= FEW)
            place_by_counting(to, from, count);
        else
            place_by_digit(to, from, count, l->position_bits + done, width);
        uint64_t *const ordered = to;
        to = from, from = ordered;
    }
    if (from != l->words + first)
        memcpy(to, from, (size_t)count * sizeof *to);
}

/* Finishes words that are in order but for the lowest `bits` of their keys. It calls itself once
 * for each word that it takes to hold those. */
static void break_ties(const line *l, int64_t first, int64_t end, int bits)
{
    const int left_out = bits_left(l, bits);
    for (int64_t next = first; bits > 0 && first < end; first = next) {
        while (next < end && (l->words[next] ^ l->words[first]) >> l->position_bits == 0)
            next++;
        if (next - first == 1)
            continue;
        for (int64_t i = first; i < next; i++)
            l->words[i] = word_of(l, position_in(l, l->words[i]), left_out);
        order_words(l, first, next - first, bits - left_out);
        break_ties(l, first, next, left_out);
    }
}

/* A word that holds its whole key saves a read from anywhere in the line. */
static uint64_t value_in(const line *l, uint64_t word, bool is_whole)
{
    const uint64_t key =
        is_whole ? (word >> l->position_bits) + l->least : l->keys[position_in(l, word)];
    return key ^ l->job->keyed.flip ^ l->job->keyed.sign;
}

/* Of the key in these words, only the lowest `bits` differ. */
static void finish_run(const line *shared, int64_t first, int64_t end, int bits)
{
    const sort_job job = *shared->job;
    line l = *shared;
    l.job = &job; /* copies, which no store can change */
    const int left_out = bits_left(&l, l.key_bits);
    const int64_t start = cpu_line_start(&job.keyed.lines, l.number, l.length);
    order_words(shared, first, end - first, bits);
    break_ties(shared, first, end, left_out);
    for (int64_t i = first; job.to && i < end; i++) {
        const int64_t at = start + i * job.keyed.lines.inner;
        const uint64_t result = job.gives_values ? value_in(&l, l.words[i], left_out == 0)
                                                 : position_in(&l, l.words[i]);
        if (job.gives_values && job.keyed.size == sizeof(uint32_t))
            ((uint32_t *)job.to)[at] = (uint32_t)result;
        else
            ((uint64_t *)job.to)[at] = result;
    }
}

static void sort_short_line(line *l)
{
    set_range(l, load_keys(l, 0, l->length));
    const int left_out = bits_left(l, l->key_bits);
    for (int64_t i = 0; i < l->length; i++)
        l->words[i] = word_of(l, (uint64_t)i, left_out);
    finish_run(l, 0, l->length, l->key_bits - left_out);
}

static void sort_line(const void *job, int64_t number, cpu_workspace *space)
{
    line l = line_in(job, number, (void *)space->tiles);
    sort_short_line(&l);
}

/* ---- A long line is dealt by its leading digit into runs that fit the caches, on all threads ----
 */

typedef struct long_line {
    line line;
    int lower_bits; /* of a word's key, below that digit */
    range ranges[CHUNKS];
    int64_t places[CHUNKS][MOST_DIGITS]; /* where each chunk's words of each digit go */
} long_line;

static int64_t chunk_start(const line *l, int64_t chunk)
{
    return l->length / CHUNKS * chunk + cpu_least(chunk, l->length % CHUNKS);
}

static void load_chunk(void *context, int64_t chunk)
{
    long_line *whole = context;
    const line *l = &whole->line;
    whole->ranges[chunk] = load_keys(l, chunk_start(l, chunk), chunk_start(l, chunk + 1));
}

static void count_chunk(void *context, int64_t chunk)
{
    long_line *whole = context;
    const line l = whole->line;
    const int shift = bits_left(&l, l.key_bits) + whole->lower_bits;
    int64_t *counts = memset(whole->places[chunk], 0, sizeof whole->places[chunk]);
    for (int64_t i = chunk_start(&l, chunk), end = chunk_start(&l, chunk + 1); i < end; i++)
        counts[(l.keys[i] - l.least) >> shift]++;
}

static void deal_chunk(void *context, int64_t chunk)
{
    enum { WORDS_AHEAD = 8 };
    long_line *whole = context;
    const line l = whole->line;
    const int left_out = bits_left(&l, l.key_bits), shift = l.position_bits + whole->lower_bits;
    int64_t *places = whole->places[chunk];
    for (int64_t i = chunk_start(&l, chunk), end = chunk_start(&l, chunk + 1); i < end; i++) {
        const uint64_t word = word_of(&l, (uint64_t)i, left_out);
        uint64_t *to = &l.words[places[word >> shift]++];
        __builtin_prefetch(to + WORDS_AHEAD, 1, 2); /* the processor follows far fewer runs */
        *to = word;
    }
}

/* By now the last chunk's places are the ends of the digits' runs. */
static void finish_digit(void *context, int64_t digit)
{
    const long_line *whole = context;
    const int64_t *ends = whole->places[CHUNKS - 1];
    const int64_t first = digit ? ends[digit - 1] : 0;
    uint64_t cached[MOST_DIGITS];
    line l = whole->line;
    l.spare = ends[digit] - first <= MOST_DIGITS ? cached : l.spare + first;
    finish_run(&l, first, ends[digit], whole->lower_bits);
}

static void sort_long_line(long_line *whole)
{
    line *l = &whole->line;
    tn_parallel_for(CHUNKS, load_chunk, whole);
    range all = whole->ranges[0];
    for (const range *part = whole->ranges; part < whole->ranges + CHUNKS; part++) {
        all.least = part->least < all.least ? part->least : all.least;
        all.greatest = part->greatest > all.greatest ? part->greatest : all.greatest;
    }
    set_range(l, all);
    whole->lower_bits =
        (int)cpu_greatest(l->key_bits - bits_left(l, l->key_bits) - MOST_DIGIT_BITS, 0);
    tn_parallel_for(CHUNKS, count_chunk, whole);
    for (int64_t digit = 0, before = 0; digit < MOST_DIGITS; digit++) {
        for (int chunk = 0; chunk < CHUNKS; chunk++) {
            const int64_t own = whole->places[chunk][digit];
            whole->places[chunk][digit] = before;
            before += own;
        }
    }
    tn_parallel_for(CHUNKS, deal_chunk, whole);
    tn_parallel_for(MOST_DIGITS, finish_digit, whole);
}

static tn_status sort(cpu_device *device, const tn_op_call *call, bool gives_values)
{
    enum { STEPS_AN_ELEMENT = 128 };
    _Static_assert(sizeof(uint64_t[3][LONG_LINE]) <= sizeof(float[2][CPU_TILE_FLOATS]), "it fits");
    tn_status status = TN_OK;
    const sort_job job = {cpu_keyed_along(call->inputs[0], call->attributes[AXIS].integer,
                                          call->attributes[DESCENDING].integer, &status),
                          cpu_elements(call->outputs[0]), gives_values};
    const cpu_lines lines = job.keyed.lines;
    if (status != TN_OK)
        return status;
    if (lines.length <= LONG_LINE)
        return cpu_run_items(device, lines.outer * lines.inner, STEPS_AN_ELEMENT * lines.length,
                             sort_line, &job);
    uint64_t *room = cpu_dense(tn_empty(TN_SHAPE(3, lines.length), TN_UINT64), &status);
    long_line *whole = cpu_dense(tn_empty(TN_SHAPE(sizeof *whole), TN_UINT8), &status);
    for (int64_t number = 0; status == TN_OK && number < lines.outer * lines.inner; number++) {
        whole->line = line_in(&job, number, room);
        sort_long_line(whole);
    }
    return status;
}

tn_status cpu_sort_words(const cpu_keyed *keyed, cpu_sorted *sorted)
{
    tn_status status = TN_OK;
    const sort_job job = {.keyed = *keyed};
    uint64_t *room = cpu_dense(tn_empty(TN_SHAPE(3, keyed->lines.length), TN_UINT64), &status);
    long_line *whole = cpu_dense(tn_empty(TN_SHAPE(sizeof *whole), TN_UINT8), &status);
    if (status != TN_OK)
        return status;
    line *l = &whole->line;
    *l = line_in(&job, 0, room);
    if (l->length <= LONG_LINE)
        sort_short_line(l);
    else
        sort_long_line(whole);
    *sorted = (cpu_sorted){l->keys, l->words, l->position_bits, bits_left(l, l->key_bits) == 0};
    return TN_OK;
}

tn_status cpu_argsort(cpu_device *device, const tn_op_call *call)
{
    return sort(device, call, false);
}

tn_status cpu_sort(cpu_device *device, const tn_op_call *call)
{
    return sort(device, call, true);
}
