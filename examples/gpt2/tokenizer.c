/* Cuts text into words, and merges each word's bytes into tokens. */
#include "tokenizer.h"

#include "files.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <stdlib.h>
#include <string.h>

/* Unicode's White_Space. PCRE2's own \s also takes U+180E. */
#define BLANK "\\t-\\r\\x{85}\\p{Z}"

/* A contraction; letters, digits or other signs, with one space before them; or blanks, of which
 * the last is left to the next word. */
static const char word_pattern[] = "'(?:[stmd]|re|ve|ll)| ?(?:\\p{L}+|\\p{N}+|[^" BLANK
                                   "\\p{L}\\p{N}]+)|[" BLANK "]+(?![^" BLANK "])|[" BLANK "]+";

/* A token of the word at hand, kept at the position of its first byte. */
typedef struct part {
    int32_t id; /* -1 once it has joined the one before */
    int32_t before, after;
} part;

typedef struct tokenizer {
    const vocabulary *words;
    pcre2_code *pattern;
    pcre2_match_data *match;
    part *parts;
    /* A heap of merges to try, each rank << 32 | position, so that a word of any length is fast. A
     * word of n bytes adds fewer than n at first, and each merge takes one and adds two. */
    uint64_t *queue;
    size_t queued, room;
} tokenizer;

tn_status token_list_append(token_list *tokens, int32_t id)
{
    if (tokens->count == tokens->capacity) {
        int64_t capacity = 2 * tokens->capacity + 64;
        int32_t *ids = realloc(tokens->ids, (size_t)capacity * sizeof *ids);
        if (!ids)
            return fail_for_memory();
        *tokens = (token_list){ids, tokens->count, capacity};
    }
    tokens->ids[tokens->count++] = id;
    return TN_OK;
}

static const merge *merge_at(const tokenizer *state, int32_t position)
{
    const part *left = &state->parts[position];
    if (left->id < 0 || left->after < 0)
        return NULL;
    return vocabulary_merge(state->words, left->id, state->parts[left->after].id);
}

static void enqueue(tokenizer *state, int32_t position)
{
    const merge *found = position < 0 ? NULL : merge_at(state, position);
    if (!found)
        return;
    uint64_t entry = (uint64_t)found->rank << 32 | (uint64_t)position;
    size_t at = state->queued++;
    for (; at > 0 && state->queue[(at - 1) / 2] > entry; at = (at - 1) / 2)
        state->queue[at] = state->queue[(at - 1) / 2];
    state->queue[at] = entry;
}

static uint64_t dequeue(tokenizer *state)
{
    uint64_t *queue = state->queue, first = queue[0], last = queue[--state->queued];
    size_t at = 0;
    for (size_t child = 1; child < state->queued; at = child, child = 2 * at + 1) {
        child += child + 1 < state->queued && queue[child + 1] < queue[child];
        if (queue[child] >= last)
            break;
        queue[at] = queue[child];
    }
    queue[at] = last;
    return first;
}

static tn_status make_room(tokenizer *state, size_t length)
{
    if (length < state->room)
        return TN_OK;
    if (length > INT32_MAX) {
        tn_fail(TN_ERROR_ARGUMENT, "the text holds a word of more than 2 GiB");
        return TN_ERROR_ARGUMENT;
    }
    state->room = length + 1;
    free(state->parts);
    free(state->queue);
    state->parts = calloc(state->room, sizeof *state->parts);
    state->queue = calloc(2 * state->room, sizeof *state->queue);
    return state->parts && state->queue ? TN_OK : fail_for_memory();
}

/* Makes the merge of the lowest rank, the leftmost first, until there is none. */
static void merge_word(tokenizer *state, const char *word, int32_t length)
{
    part *parts = state->parts;
    for (int32_t at = 0; at < length; at++)
        parts[at] = (part){state->words->byte_ids[(unsigned char)word[at]], at - 1,
                           at + 1 < length ? at + 1 : -1};
    for (int32_t at = 0; at < length; at++)
        enqueue(state, at);
    while (state->queued) {
        uint64_t entry = dequeue(state);
        int32_t at = (int32_t)(entry & INT32_MAX);
        const merge *found = merge_at(state, at);
        if (!found || (uint64_t)found->rank != entry >> 32)
            continue; /* one of the two has merged since */
        part *right = &parts[parts[at].after];
        parts[at] = (part){found->result, parts[at].before, right->after};
        right->id = -1;
        if (right->after >= 0)
            parts[right->after].before = at;
        enqueue(state, parts[at].before);
        enqueue(state, at);
    }
}

static tn_status fail_in_pcre2(int code)
{
    PCRE2_UCHAR reason[128];
    pcre2_get_error_message(code, reason, sizeof reason);
    tn_fail(TN_ERROR_ARGUMENT, "cannot cut the text into words: %s", (const char *)reason);
    return TN_ERROR_ARGUMENT;
}

static tn_status tokenize_plain(tokenizer *state, const char *text, size_t length,
                                token_list *tokens)
{
    tn_status status = TN_OK;
    for (size_t start = 0, end; !status && start < length; start = end) {
        int code = pcre2_match(state->pattern, (PCRE2_SPTR)text, length, start, PCRE2_NO_UTF_CHECK,
                               state->match, NULL);
        if (code < 0)
            return fail_in_pcre2(code);
        end = pcre2_get_ovector_pointer(state->match)[1];
        status = make_room(state, end - start);
        if (!status)
            merge_word(state, text + start, (int32_t)(end - start));
        for (int32_t at = 0; !status && at >= 0; at = state->parts[at].after)
            status = token_list_append(tokens, state->parts[at].id);
    }
    return status;
}

/* The longest added token at the start of `text`, or -1. */
static int32_t added_token_at(const vocabulary *words, const char *text, size_t *length)
{
    int32_t id = -1;
    *length = 0;
    for (void *at = json_object_iter(words->added); at;
         at = json_object_iter_next(words->added, at)) {
        size_t size = json_object_iter_key_len(at);
        if (size > *length && strncmp(text, json_object_iter_key(at), size) == 0) {
            id = (int32_t)json_integer_value(json_object_iter_value(at));
            *length = size;
        }
    }
    return id;
}

/* Added tokens are found first, and the text between them is cut on its own. */
static tn_status tokenize_all(tokenizer *state, const char *text, token_list *tokens)
{
    bool starts_added[256] = {false};
    json_t *added = state->words->added;
    for (void *at = json_object_iter(added); at; at = json_object_iter_next(added, at))
        starts_added[(unsigned char)*json_object_iter_key(at)] = true;
    tn_status status = TN_OK;
    const char *next = text;
    while (!status && *next) {
        size_t length;
        int32_t id =
            starts_added[(unsigned char)*next] ? added_token_at(state->words, next, &length) : -1;
        if (id < 0) {
            next++;
            continue;
        }
        status = tokenize_plain(state, text, (size_t)(next - text), tokens);
        if (!status)
            status = token_list_append(tokens, id);
        text = next += length;
    }
    return status ? status : tokenize_plain(state, text, (size_t)(next - text), tokens);
}

tn_status tokenize(const vocabulary *words, const char *text, token_list *tokens)
{
    int code;
    PCRE2_SIZE place;
    tokenizer state = {.words = words};
    state.pattern = pcre2_compile((PCRE2_SPTR)word_pattern, PCRE2_ZERO_TERMINATED,
                                  PCRE2_UTF | PCRE2_ANCHORED, &code, &place, NULL);
    if (!state.pattern)
        return fail_in_pcre2(code);
    pcre2_jit_compile(state.pattern, PCRE2_JIT_COMPLETE); /* without it, matching is only slower */
    state.match = pcre2_match_data_create(1, NULL);
    tn_status status = state.match ? tokenize_all(&state, text, tokens) : fail_for_memory();
    pcre2_match_data_free(state.match);
    pcre2_code_free(state.pattern);
    free(state.parts);
    free(state.queue);
    return status;
}
