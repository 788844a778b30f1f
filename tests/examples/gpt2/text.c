/* Tokens, and the bytes that go in and come out. */
#include "program.h"

#include "gpt2/tokenizer.h"
#include "gpt2/utf8.h"

#include <stdlib.h>

#define BAD "\xEF\xBF\xBD"
#define TOKENIZE GPT2 "tokenize --model tiny "

GPT2_SUITE(text);

static void expect_the_ids_of_transformers(const char *folder)
{
    json_t *cases = expected("tokens");
    cr_assert_gt(json_array_size(cases), 10);
    for (size_t i = 0; i < json_array_size(cases); i++) {
        const char *text, *ids;
        cr_assert_eq(json_unpack(json_array_get(cases, i), "[ss]", &text, &ids), 0);
        setenv("TEXT", text, 1);
        const char *out = succeed(GPT2 "tokenize --model %s --prompt \"$TEXT\"", folder)->out;
        cr_expect(strlen(out) == strlen(ids) + 1 && strncmp(out, ids, strlen(ids)) == 0,
                  "%s\ngives %snot   %s", text, out, ids);
    }
}

Test(text, tokenizer_json_gives_the_ids_of_transformers)
{
    expect_the_ids_of_transformers("tiny");
}

Test(text, so_do_vocab_json_and_merges_txt_as_windows_saves_them)
{
    succeed("sed -i '1s/^/\\xEF\\xBB\\xBF/; s/$/\\r/' two_files/* && echo >>two_files/merges.txt");
    expect_the_ids_of_transformers("two_files");
}

Test(text, a_word_of_a_million_bytes_is_spelled_by_its_tokens)
{
    enum { LENGTH = 1000000 };
    static char word[LENGTH + 1];
    vocabulary words;
    ASSERT_OK(vocabulary_load("tiny", &words));
    for (const char *const *unit = (const char *const[]){"     ", "tenon", NULL}; *unit; unit++) {
        for (int at = 0; at < LENGTH; at++)
            word[at] = (*unit)[at % 5];
        token_list tokens = {0};
        ASSERT_OK(tokenize(&words, word, &tokens));
        size_t length = 0, wrong = 0;
        for (int64_t i = 0; i < tokens.count; i++) {
            spelling token = words.spellings[tokens.ids[i]];
            wrong += memcmp(word + length, token.bytes, token.length) != 0;
            length += token.length;
        }
        cr_expect(length == LENGTH && wrong == 0);
        cr_expect_eq(tokens.count,
                     json_integer_value(json_object_get(expected("long_words"), *unit)));
        free(tokens.ids);
    }
    vocabulary_free(&words);
}

/* The results are those of Python's bytes.decode(errors="replace"). */
Test(text, a_character_is_written_only_when_it_is_whole)
{
    static const struct {
        const char *bytes, *so_far, *in_the_end;
    } cases[] = {
        {"é木🙂", "é木🙂", "é木🙂"},
        {"x\xF0\x9F\x99", "x", "x" BAD},
        {"\xE6\x9Cx\x99", BAD "x" BAD, BAD "x" BAD},
        {"\xF0\x9F\xC3\xA9", BAD "é", BAD "é"},
        {"\xC0\xAF\xE0\x80", BAD BAD BAD BAD, BAD BAD BAD BAD},
        {"\xED\xA0\x80", BAD BAD BAD, BAD BAD BAD},
        {"\xF4\x90\xFF\xF4\x8F", BAD BAD BAD, BAD BAD BAD BAD},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char written[32] = "";
        utf8_writer writer = {.stream = fmemopen(written, sizeof written, "w")};
        for (const char *byte = cases[i].bytes; *byte; byte++)
            utf8_write(&writer, byte, 1);
        fflush(writer.stream);
        cr_expect_str_eq(written, cases[i].so_far);
        utf8_finish(&writer);
        fclose(writer.stream);
        cr_expect_str_eq(written, cases[i].in_the_end);
    }
}

Test(text, a_byte_order_mark_and_other_line_ends_change_no_token)
{
    succeed(TOKENIZE "--prompt \"$(cat corpus.txt)\n\" >clean && "
                     "sed '1s/^/\\xEF\\xBB\\xBF/; s/$/\\r/' corpus.txt >windows.txt && " TOKENIZE
                     "--file windows.txt | cmp - clean && "
                     "tr '\\n' '\\r' <corpus.txt | " TOKENIZE "--file - | cmp - clean");
}

Test(text, other_encodings_are_refused_with_the_line_and_a_remedy)
{
    EXPECT_RUN("printf 'one\\ncaf\\351\\n' >old.txt; " GPT2 "train --data old.txt --out run", 2,
               "old.txt is not UTF-8", "line 2", "0xE9", "iconv -f CP1252");
    EXPECT_RUN("printf '\\377\\376a\\0' | " TOKENIZE "--file -", 2, "standard input", "UTF-16");
    EXPECT_RUN("printf 'a\\0b\\0' | " TOKENIZE "--file -", 2, "0x00", "UTF-16");
    EXPECT_RUN(GPT2 "generate --model tiny --prompt \"$(printf 'a\\360\\237')\"", 2,
               "the prompt is not UTF-8", "0xF0");
    EXPECT_RUN(TOKENIZE "--file tiny", 2, "cannot read tiny");
}

Test(text, a_tokeniser_that_would_give_other_ids_is_refused)
{
    static const char *const edits[][2] = {
        {"s/ByteLevel/Metaspace/", "byte-level BPE"},
        {"s/_space\": false/_space\": true/", "add_prefix_space"},
        {"s/lstrip\": false/lstrip\": true/", "lstrip"},
        {"s/\"normalizer\": null/\"normalizer\": {}/", "normalizer"},
        {"/\"~\":/d", "byte 0x7E"},
        {"s/\"~\": /&-/", "needs some text and an id"},
        {"s/\"an\":/\"木\":/", "not made of bytes"},
        {"/\"an\":/d", "is not two of its tokens"},
        {"$d", "not valid JSON"},
    };
    for (size_t i = 0; i < sizeof edits / sizeof *edits; i++) {
        succeed("sed '%s' variant/tokenizer.json >tiny/tokenizer.json", edits[i][0]);
        EXPECT_RUN(TOKENIZE PROMPT, 2, "tiny", edits[i][1]);
    }
    EXPECT_RUN("sed -i /prefix_space/s/false/true/ variant/tokenizer_config.json; " GPT2
               "tokenize --model variant" PROMPT,
               2, "add_prefix_space");
    EXPECT_RUN(": >two_files/merges.txt; " GPT2 "tokenize --model two_files" PROMPT, 2,
               "merges.txt is empty");
}
