/* A byte-level BPE vocabulary, and its files in a Hugging Face folder. */
#ifndef GPT2_VOCABULARY_H
#define GPT2_VOCABULARY_H

#include <tenon/status.h>

#include <jansson.h>

#define END_OF_TEXT "<|endoftext|>"

typedef struct spelling {
    char *bytes; /* NULL for an id that has no token */
    size_t length;
} spelling;

/* Two neighbouring tokens, and the one that they make. */
typedef struct merge {
    int32_t left, right, result;
    int32_t rank; /* the lowest goes first; they count from 1 */
} merge;

typedef struct vocabulary {
    json_t *document; /* what tokenizer.json holds */
    json_t *added;    /* the tokens that stand for their own text, such as END_OF_TEXT */
    int32_t count;
    spelling *spellings; /* by id */
    int32_t byte_ids[256];
    merge *merges; /* a hash table, with rank 0 in its free slots */
    size_t slot_count;
} vocabulary;

/* From tokenizer.json, else from vocab.json and merges.txt. With no folder it is the 256 bytes and
 * END_OF_TEXT. Free it even if this fails. */
tn_status vocabulary_load(const char *folder, vocabulary *words);
void vocabulary_free(vocabulary *words);

/* Writes tokenizer.json and tokenizer_config.json. */
tn_status vocabulary_save(const vocabulary *words, const char *folder, int64_t context);

/* NULL if the two do not merge. */
const merge *vocabulary_merge(const vocabulary *words, int32_t left, int32_t right);

/* The id of an added token, or -1. */
int32_t vocabulary_added_id(const vocabulary *words, const char *text);

#endif
