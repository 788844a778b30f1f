/* Text to token ids, as GPT-2 does it. */
#ifndef GPT2_TOKENIZER_H
#define GPT2_TOKENIZER_H

#include "vocabulary.h"

/* It starts as zeros, and its owner frees `ids`. */
typedef struct token_list {
    int32_t *ids;
    int64_t count, capacity;
} token_list;

tn_status token_list_append(token_list *tokens, int32_t id);

/* Appends the tokens of `text`, which has passed utf8_check. */
tn_status tokenize(const vocabulary *words, const char *text, token_list *tokens);

#endif
