/* Builds the tables of tokens and merges from a tokeniser's files. */
#include "vocabulary.h"

#include "files.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_TOKENS = 1 << 24, SYMBOL_END = 256 + 68 };

/* ---- In the files, each byte is written as one printable character, its symbol ---- */

typedef struct alphabet {
    char symbols[256][3];
    int16_t bytes[SYMBOL_END]; /* by code point; -1 for one that is no symbol */
} alphabet;

static alphabet make_alphabet(void)
{
    alphabet made = {0};
    memset(made.bytes, -1, sizeof made.bytes);
    for (int byte = 0, spare = 256; byte < 256; byte++) {
        bool printable = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
        int point = printable ? byte : spare++;
        made.bytes[point] = (int16_t)byte;
        made.symbols[byte][0] = (char)(point < 0x80 ? point : 0xC0 | point >> 6);
        made.symbols[byte][1] = (char)(point < 0x80 ? 0 : 0x80 | (point & 0x3F));
    }
    return made;
}

/* Turns symbols into bytes in place. False if something else is among them. */
static bool decode_symbols(const alphabet *letters, spelling *token)
{
    const unsigned char *next = (const unsigned char *)token->bytes;
    for (token->length = 0; *next; token->length++) {
        int point = *next++;
        if (point >= 0x80)
            point = point < 0xE0 ? (point & 0x1F) << 6 | (*next++ & 0x3F) : SYMBOL_END;
        if (point >= SYMBOL_END || letters->bytes[point] < 0)
            return false;
        token->bytes[token->length] = (char)letters->bytes[point];
    }
    return true;
}

/* ---- Every source becomes a document in the form of tokenizer.json ---- */

static json_t *byte_level(void)
{
    return json_pack("{ss sb sb}", "type", "ByteLevel", "add_prefix_space", false, "trim_offsets",
                     false);
}

static tn_status add_token(json_t *added, const char *text, json_t *id)
{
    json_t *token = json_pack("{sO ss sb sb sb sb sb}", "id", id, "content", text, "single_word",
                              false, "lstrip", false, "rstrip", false, "normalized", false,
                              "special", strcmp(text, END_OF_TEXT) == 0);
    return json_array_append_new(added, token) ? fail_for_memory() : TN_OK;
}

/* Takes over `ids` and `merges`. */
static tn_status make_document(json_t *ids, json_t *merges, json_t **document)
{
    *document = json_pack("{ss s[] so so so s{ss so so}}", "version", "1.0", "added_tokens",
                          "pre_tokenizer", byte_level(), "post_processor", byte_level(), "decoder",
                          byte_level(), "model", "type", "BPE", "vocab", ids, "merges", merges);
    if (!*document)
        return fail_for_memory();
    json_t *end = json_object_get(ids, END_OF_TEXT);
    return end ? add_token(json_object_get(*document, "added_tokens"), END_OF_TEXT, end) : TN_OK;
}

static tn_status document_of_bytes(json_t **document)
{
    alphabet letters = make_alphabet();
    json_t *ids = json_object();
    for (int id = 0; id <= 256; id++) /* make_document and index_tokens notice a failure */
        json_object_set_new(ids, id < 256 ? letters.symbols[id] : END_OF_TEXT, json_integer(id));
    return make_document(ids, json_array(), document);
}

static tn_status read_merges(const char *folder, json_t *merges)
{
    char *text, *rest;
    tn_status status = read_text(path_in(folder, "merges.txt").text, &text);
    if (!status && !*text)
        status = tn_fail(TN_ERROR_FILE, "%s/merges.txt is empty", folder);
    for (char *line = status ? NULL : strtok_r(text, "\n", &rest); line && !status;
         line = strtok_r(NULL, "\n", &rest)) {
        line += strspn(line, " \t");
        size_t length = strlen(line);
        while (length && strchr(" \t", line[length - 1]))
            length--;
        if (length && strncmp(line, "#version", strlen("#version")) != 0 &&
            json_array_append_new(merges, json_stringn(line, length)))
            status = fail_for_memory();
    }
    free(text);
    return status;
}

static tn_status document_of_two_files(const char *folder, json_t **document)
{
    json_t *ids, *extra = NULL, *merges = json_array();
    tn_status status = read_json(folder, "vocab.json", 0, &ids);
    if (!status)
        status = read_merges(folder, merges);
    if (!status)
        status = make_document(json_incref(ids), json_incref(merges), document);
    if (!status && file_exists(folder, "added_tokens.json"))
        status = read_json(folder, "added_tokens.json", 0, &extra);
    for (void *at = json_object_iter(extra); at && !status; at = json_object_iter_next(extra, at))
        status = add_token(json_object_get(*document, "added_tokens"), json_object_iter_key(at),
                           json_object_iter_value(at));
    json_decref(ids);
    json_decref(extra);
    json_decref(merges);
    return status;
}

/* ---- The tables ---- */

static json_t *member_of(json_t *document, const char *part, const char *key)
{
    return json_object_get(json_object_get(document, part), key);
}

static bool is_text(const json_t *value, const char *text)
{
    return json_is_string(value) && strcmp(json_string_value(value), text) == 0;
}

/* Refuses each setting that would give other tokens. */
static tn_status check_kind(json_t *document)
{
    if (!is_text(member_of(document, "pre_tokenizer", "type"), "ByteLevel") ||
        !json_is_object(member_of(document, "model", "vocab")) ||
        !json_is_array(member_of(document, "model", "merges")))
        return tn_fail(TN_ERROR_FILE, "it is not GPT-2's kind, a byte-level BPE");
    const char *setting = NULL;
    if (json_is_object(json_object_get(document, "normalizer")))
        setting = "normalizer";
    if (json_is_true(member_of(document, "pre_tokenizer", "add_prefix_space")))
        setting = "add_prefix_space";
    if (json_is_false(member_of(document, "pre_tokenizer", "use_regex")))
        setting = "use_regex";
    if (json_is_true(member_of(document, "model", "ignore_merges")))
        setting = "ignore_merges";
    json_t *added = json_object_get(document, "added_tokens");
    static const char *const flags[] = {"single_word", "lstrip", "rstrip"};
    for (size_t i = 0; i < json_array_size(added); i++)
        for (size_t flag = 0; flag < sizeof flags / sizeof *flags; flag++)
            if (json_is_true(json_object_get(json_array_get(added, i), flags[flag])))
                setting = flags[flag];
    return setting ? tn_fail(TN_ERROR_FILE, "its \"%s\" is not as in GPT-2's", setting) : TN_OK;
}

/* transformers takes this setting from here, whichever file holds the tokens. It writes a
 * model_max_length that is too large for an integer. */
static tn_status check_settings(const char *folder)
{
    json_t *settings = NULL;
    tn_status status =
        folder && file_exists(folder, "tokenizer_config.json")
            ? read_json(folder, "tokenizer_config.json", JSON_DECODE_INT_AS_REAL, &settings)
            : TN_OK;
    if (json_is_true(json_object_get(settings, "add_prefix_space")))
        status = tn_fail(TN_ERROR_FILE, "its \"add_prefix_space\" is not as in GPT-2's");
    json_decref(settings);
    return status;
}

/* The ids of `tokens`, an object, must all lie below the count. */
static tn_status raise_count(vocabulary *words, json_t *tokens)
{
    for (void *at = json_object_iter(tokens); at; at = json_object_iter_next(tokens, at)) {
        json_t *value = json_object_iter_value(at);
        json_int_t id = json_is_integer(value) ? json_integer_value(value) : -1;
        if (id < 0 || id >= MOST_TOKENS || !*json_object_iter_key(at))
            return tn_fail(TN_ERROR_FILE, "the token \"%s\" needs some text and an id from 0 to %d",
                           json_object_iter_key(at), MOST_TOKENS - 1);
        words->count = id < words->count ? words->count : (int32_t)id + 1;
    }
    return TN_OK;
}

/* With no alphabet, the tokens stand for themselves. An id keeps its first spelling. */
static tn_status spell(vocabulary *words, json_t *tokens, const alphabet *letters)
{
    for (void *at = json_object_iter(tokens); at; at = json_object_iter_next(tokens, at)) {
        const char *text = json_object_iter_key(at);
        spelling *token = &words->spellings[json_integer_value(json_object_iter_value(at))];
        if (token->bytes)
            continue;
        *token = (spelling){strdup(text), strlen(text)};
        if (!token->bytes)
            return fail_for_memory();
        if (letters && !decode_symbols(letters, token))
            return tn_fail(TN_ERROR_FILE, "the token \"%s\" is not made of bytes' symbols", text);
    }
    return TN_OK;
}

static tn_status index_tokens(vocabulary *words, json_t *ids)
{
    alphabet letters = make_alphabet();
    json_t *listed = json_object_get(words->document, "added_tokens");
    if (!(words->added = json_object()))
        return fail_for_memory();
    for (size_t i = 0; i < json_array_size(listed); i++) {
        json_t *token = json_array_get(listed, i);
        if (json_object_set(words->added, json_string_value(json_object_get(token, "content")),
                            json_object_get(token, "id")))
            return tn_fail(TN_ERROR_FILE, "added token %zu needs a content and an id", i + 1);
    }
    for (int byte = 0; byte < 256; byte++) {
        json_t *id = json_object_get(ids, letters.symbols[byte]);
        if (!id)
            return tn_fail(TN_ERROR_FILE, "it has no token for the byte 0x%02X", byte);
        words->byte_ids[byte] = (int32_t)json_integer_value(id);
    }
    tn_status status = raise_count(words, ids);
    if (!status)
        status = raise_count(words, words->added);
    if (!status && !(words->spellings = calloc((size_t)words->count + 1, sizeof(spelling))))
        status = fail_for_memory();
    if (!status)
        status = spell(words, words->added, NULL);
    return status ? status : spell(words, ids, &letters);
}

static merge *slot_of(const vocabulary *words, int32_t left, int32_t right)
{
    uint64_t hash = ((uint64_t)left << 32 | (uint64_t)right) * 0x9E3779B97F4A7C15U >> 32;
    for (;; hash++) {
        merge *slot = &words->merges[hash & (words->slot_count - 1)];
        if (!slot->rank || (slot->left == left && slot->right == right))
            return slot;
    }
}

/* A merge is written "left right" or ["left", "right"]. This is the first form, for the caller. */
static char *merge_text(json_t *written)
{
    const char *left, *right;
    char *text;
    if (json_unpack(written, "[ss!]", &left, &right) == 0)
        return asprintf(&text, "%s %s", left, right) < 0 ? NULL : text;
    return strdup(json_is_string(written) ? json_string_value(written) : "");
}

static bool index_merge(vocabulary *words, json_t *ids, char *text, int32_t rank)
{
    char *space = strchr(text, ' ');
    if (!space)
        return false;
    json_t *left = json_object_getn(ids, text, (size_t)(space - text));
    json_t *right = json_object_get(ids, space + 1);
    memmove(space, space + 1, strlen(space));
    json_t *result = json_object_get(ids, text);
    if (!left || !right || !result)
        return false;
    merge made = {(int32_t)json_integer_value(left), (int32_t)json_integer_value(right),
                  (int32_t)json_integer_value(result), rank};
    *slot_of(words, made.left, made.right) = made;
    return true;
}

static tn_status index_merges(vocabulary *words, json_t *ids, json_t *merges)
{
    for (words->slot_count = 1; words->slot_count <= 2 * json_array_size(merges);)
        words->slot_count *= 2;
    if (!(words->merges = calloc(words->slot_count, sizeof(merge))))
        return fail_for_memory();
    for (size_t i = 0; i < json_array_size(merges); i++) {
        char *text = merge_text(json_array_get(merges, i));
        if (!text)
            return fail_for_memory();
        bool known = index_merge(words, ids, text, (int32_t)i + 1);
        free(text);
        if (!known)
            return tn_fail(TN_ERROR_FILE, "merge %zu is not two of its tokens that make a third",
                           i + 1);
    }
    return TN_OK;
}

tn_status vocabulary_load(const char *folder, vocabulary *words)
{
    *words = (vocabulary){0};
    tn_status status;
    if (!folder)
        status = document_of_bytes(&words->document);
    else if (file_exists(folder, "tokenizer.json"))
        status = read_json(folder, "tokenizer.json", 0, &words->document);
    else if (file_exists(folder, "vocab.json"))
        status = document_of_two_files(folder, &words->document);
    else
        status = tn_fail(TN_ERROR_FILE, "%s has neither tokenizer.json nor vocab.json", folder);
    if (status)
        return status;
    json_t *ids = member_of(words->document, "model", "vocab");
    status = check_kind(words->document);
    if (!status)
        status = check_settings(folder);
    if (!status)
        status = index_tokens(words, ids);
    if (!status)
        status = index_merges(words, ids, member_of(words->document, "model", "merges"));
    return status && folder ? tn_fail(status, "the tokeniser in %s: %s", folder, tn_last_error())
                            : status;
}

void vocabulary_free(vocabulary *words)
{
    for (int32_t id = 0; words->spellings && id < words->count; id++)
        free(words->spellings[id].bytes);
    free(words->spellings);
    free(words->merges);
    json_decref(words->added);
    json_decref(words->document);
}

tn_status vocabulary_save(const vocabulary *words, const char *folder, int64_t context)
{
    tn_status status =
        write_json(folder, "tokenizer.json", json_incref(words->document), JSON_COMPACT);
    if (status)
        return status;
    json_t *settings = json_pack("{ss sI}", "tokenizer_class", "GPT2Tokenizer", "model_max_length",
                                 (json_int_t)context);
    return write_json(folder, "tokenizer_config.json", settings, JSON_INDENT(2));
}

const merge *vocabulary_merge(const vocabulary *words, int32_t left, int32_t right)
{
    const merge *slot = slot_of(words, left, right);
    return slot->rank ? slot : NULL;
}

int32_t vocabulary_added_id(const vocabulary *words, const char *text)
{
    json_t *id = json_object_get(words->added, text);
    return id ? (int32_t)json_integer_value(id) : -1;
}
