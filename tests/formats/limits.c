/* Each limit in docs/semantics.md: input past it is refused, with little memory to spare. */
#include "gpt2/vocabulary.h"
#include "io/scratch.h"

#include <stdarg.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>
#include <zlib.h>

#define SEVENTEEN "1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1"
#define PAST_2_56 "72057594037927937"
#define MARKET "%%%%MatrixMarket matrix "

/* The address space may grow by this much. AddressSanitizer reserves too much for any cap. */
static void allow_megabytes(rlim_t megabytes)
{
#ifndef __SANITIZE_ADDRESS__
    rlim_t pages = strtoul(read_file("/proc/self/statm", NULL), NULL, 10);
    rlim_t bytes = pages * (rlim_t)getpagesize() + (megabytes << 20);
    cr_assert_eq(setrlimit(RLIMIT_AS, &(struct rlimit){bytes, RLIM_INFINITY}), 0);
    void *volatile excess = malloc((megabytes + 64) << 20);
    cr_assert_null(excess, "the cap does not hold");
    free(excess);
#endif
    (void)megabytes;
}

static void enter_under_cap(void)
{
    enter_scratch();
    ASSERT_OK(tn_set_thread_count(1) || tn_status_of(tn_ones(TN_SHAPE(1), TN_FLOAT32)));
    allow_megabytes(32);
}

TestSuite(limits, .init = enter_under_cap, .fini = leave_scratch);

/* ---- Inputs. A text lasts until the next call of the same function. ---- */

static const char *repeated(const char *piece, size_t times)
{
    static char *text;
    free(text);
    char *end = text = calloc(strlen(piece) * times + 1, 1);
    cr_assert_not_null(text);
    while (times--)
        end = stpcpy(end, piece);
    return text;
}

TN_PRINTF(1, 2) static const char *text_of(const char *format, ...)
{
    static char *text;
    free(text);
    va_list arguments;
    va_start(arguments, format);
    cr_assert_geq(vasprintf(&text, format, arguments), 0);
    va_end(arguments);
    return text;
}

static tn_tensor *load_text(const char *path, const char *text)
{
    return tn_load(write_file(path, text, strlen(text)), NULL);
}

/* The magic, the header's length in `width` bytes, the header, and `data_bytes` of zeros. */
static const char *write_headed(const char *path, const char *magic, size_t magic_bytes,
                                size_t width, const char *header, off_t data_bytes)
{
    FILE *file = fopen(path, "wb");
    cr_assert_not_null(file);
    fwrite(magic, 1, magic_bytes, file);
    fwrite(&(uint64_t){strlen(header)}, 1, width, file);
    fputs(header, file);
    off_t size = ftello(file) + data_bytes;
    cr_assert(fclose(file) == 0 && truncate(path, size) == 0);
    return path;
}

static tn_tensor *load_npy(const char *shape, int header_bytes)
{
    const char *header =
        text_of("{'descr':'|u1','fortran_order':False,'shape':(%s,)}%*s", shape, header_bytes, "");
    return tn_load(write_headed("a.npy", "\x93NUMPY\2\0", 8, 4, header, 1), NULL);
}

static tn_tensor *load_safetensors(const char *shape)
{
    const char *header =
        text_of("{\"a\":{\"dtype\":\"U8\",\"shape\":[%s],\"data_offsets\":[0,1]}}", shape);
    return tn_load(write_headed("a.safetensors", "", 0, 8, header, 1), NULL);
}

static const char *write_metadata(const char *key, const char *json)
{
    tn_archive *archive = tn_archive_new();
    ASSERT_OK(tn_archive_put(archive, "x", counting(TN_SHAPE(1))) ||
              tn_archive_set_metadata(archive, key, json) ||
              tn_archive_save("a.safetensors", archive, NULL));
    tn_archive_free(archive);
    return "a.safetensors";
}

static tn_status load_graph(const char *nodes)
{
    tn_graph *graph;
    const char *json = text_of("{\"version\":1,\"nodes\":[%s],\"outputs\":[],\"kept\":[]}", nodes);
    tn_status status = tn_graph_load(write_metadata(TN_GRAPH_KEY, json), &graph);
    tn_graph_free(graph);
    return status;
}

#define GRAPH_INPUT(shape) \
    "{\"kind\":\"input\",\"name\":\"x\",\"dtype\":\"bool\",\"results\":1,\"shape\":[" shape "]}"

static tn_status replay(const char *shape, const char *strides)
{
    char *facts;
    const char *json =
        text_of("{\"version\":1,\"op\":\"exp\",\"attributes\":{},\"sums\":\"any data\","
                "\"device\":\"cpu\",\"against\":\"ref\",\"inputs\":[{\"tensor\":\"x\","
                "\"offset\":0,\"shape\":[%s],\"strides\":[%s]}]}",
                shape, strides);
    tn_status status = tn_replay(write_metadata("tenon.replay", json),
                                 &(tn_isolation){.timeout = -1}, NULL, &facts);
    free(facts);
    return status;
}

static tn_status load_tokenizer(const char *json)
{
    vocabulary words;
    write_file("tokenizer.json", json, strlen(json));
    tn_status status = vocabulary_load(".", &words);
    vocabulary_free(&words);
    return status;
}

/* ---- Tensors and ops ---- */

Test(limits, rank)
{
    tn_tensor *most = load_npy(&SEVENTEEN[2], 0);
    cr_expect_eq(tn_rank(most), 16);
    EXPECT_ERROR(tn_expand_dims(most, 0), TN_ERROR_SHAPE, "16");
    EXPECT_ERROR(tn_einsum("abcdefghijklmnop,q", (tn_tensor *[]){most, counting(TN_SHAPE(1))}, 2),
                 TN_ERROR_SHAPE, "more than 16");
    EXPECT_ERROR(load_npy(SEVENTEEN, 0), TN_ERROR_SHAPE, "limit of 16");
    EXPECT_ERROR(load_safetensors(SEVENTEEN), TN_ERROR_SHAPE, "rank 17", "16");
    EXPECT_ERROR(load_text("a.txt", "# tenon int8 (" SEVENTEEN ")\n1\n"), TN_ERROR_SHAPE,
                 "limit of 16");
    EXPECT_FAILURE(load_graph(GRAPH_INPUT(SEVENTEEN)), TN_ERROR_FILE, "up to 16");
    EXPECT_FAILURE(replay(SEVENTEEN, SEVENTEEN), TN_ERROR_FILE, "up to 16");
}

Test(limits, elements)
{
    tn_tensor *most = tn_broadcast_to(counting(TN_SHAPE(1)), TN_SHAPE(1 << 28, 1 << 28));
    cr_expect_eq(tn_element_count(most), INT64_C(1) << 56);
    EXPECT_ERROR(tn_zeros(TN_SHAPE(1 << 28, (1 << 28) + 1), TN_BOOL), TN_ERROR_SHAPE, "2^56");
    EXPECT_ERROR(load_npy(PAST_2_56, 0), TN_ERROR_SHAPE, "2^56");
    EXPECT_ERROR(load_safetensors(PAST_2_56), TN_ERROR_SHAPE, "2^56");
    EXPECT_ERROR(load_text("a.txt", "# tenon int8 (" PAST_2_56 ")\n1\n"), TN_ERROR_SHAPE, "2^56");
    EXPECT_ERROR(load_text("a.mtx", text_of(MARKET "array real general\n1 " PAST_2_56 "\n1\n")),
                 TN_ERROR_SHAPE, "2^56");
    EXPECT_FAILURE(load_graph(GRAPH_INPUT(PAST_2_56)), TN_ERROR_SHAPE, "2^56");
}

Test(limits, a_size_within_the_limit_is_not_allocated_on_a_files_word)
{
    EXPECT_ERROR(load_npy("4000000000", 0), TN_ERROR_FILE, "cut off");
    EXPECT_ERROR(load_safetensors("4000000000"), TN_ERROR_FILE, "offsets span 1");
    EXPECT_ERROR(load_text("a.txt", "# tenon int8 (4000000000)\n1\n"), TN_ERROR_FILE, "1 numbers");
    EXPECT_ERROR(load_text("a.mtx", text_of(MARKET "array real symmetric\n90000 90000\n1\n")),
                 TN_ERROR_FILE, "promises");
    EXPECT_ERROR(load_text("a.mtx", text_of(MARKET "coordinate real general\n9 9 4000000000\n")),
                 TN_ERROR_FILE, "promises");
}

Test(limits, sparse_size)
{
    const char *const head = MARKET "coordinate pattern general\n2147483648 %s 1\n1 1\n";
    cr_expect_eq(tn_sparse_count(load_text("a.mtx", text_of(head, "4294967295"))), 1);
    EXPECT_ERROR(load_text("a.mtx", text_of(head, "4294967296")), TN_ERROR_SHAPE, "2^63");
}

Test(limits, inputs_outputs_and_texts_of_an_op)
{
    tn_tensor *x = counting(TN_SHAPE(17)), *many[17];
    for (int i = 0; i < 17; i++)
        many[i] = x;
    ASSERT_OK(tn_status_of(tn_call("concat", many, 16, NULL)));
    EXPECT_ERROR(tn_call("concat", many, 17, NULL), TN_ERROR_ARGUMENT, "16");
    EXPECT_ERROR(tn_call("unstack", many, 1, NULL), TN_ERROR_SHAPE, "16");
    ASSERT_OK(tn_status_of(tn_einsum(text_of("%135s", "i"), many, 1)));
    EXPECT_ERROR(tn_einsum(text_of("%136s", "i"), many, 1), TN_ERROR_ARGUMENT, "135");
}

/* ---- Nesting ---- */

Test(limits, json_nesting)
{
    const char *deep = repeated("[", 1000000);
    EXPECT_ERROR(load_safetensors(deep), TN_ERROR_FILE, "depth");
    EXPECT_FAILURE(load_graph(deep), TN_ERROR_FILE, "depth");
    EXPECT_FAILURE(replay(deep, ""), TN_ERROR_FILE, "depth");
    EXPECT_FAILURE(load_tokenizer(deep), TN_ERROR_FILE, "depth");
}

Test(limits, layer_nesting)
{
    tn_layer *model = tn_model_new(), *layer = model;
    for (int depth = 0; depth < 256; depth++)
        layer = tn_sequence_layer(layer, NULL);
    EXPECT_VALUES(tn_layer_forward(model, VECTOR(TN_FLOAT32, 3), NULL), 3);
    EXPECT_FAILURE(tn_layer_status(tn_sequence_layer(layer, NULL)), TN_ERROR_UNSUPPORTED, "256");
    tn_model_free(model);
}

Test(limits, scope_nesting)
{
    tn_scope *outermost = tn_scope_open();
    for (int depth = 0; depth < 1 << 24; depth++)
        tn_scope_open();
    EXPECT_VALUES(tn_add(VECTOR(TN_FLOAT32, 1), tn_scalar(2)), 3);
    tn_scope_close(outermost); /* The suite then checks that no tensor is left. */
}

/* ---- Files ---- */

Test(limits, headers)
{
    const int bare = (int)strlen("{'descr':'|u1','fortran_order':False,'shape':(1,)}");
    EXPECT_VALUES(load_npy("1", 10000 - bare), 0);
    EXPECT_ERROR(load_npy("1", 10001 - bare), TN_ERROR_FILE, "limit of 10000");
    write_file("a.safetensors", &(uint64_t){100000001}, 8);
    cr_assert_eq(truncate("a.safetensors", 100000009), 0);
    EXPECT_ERROR(tn_load("a.safetensors", NULL), TN_ERROR_FILE, "limit of 100000000");
}

Test(limits, npz_names)
{
    tn_archive *archive = tn_archive_new();
    ASSERT_OK(tn_archive_put(archive, repeated("a", 4092), counting(TN_SHAPE(1))) ||
              tn_archive_save("a.npz", archive, NULL));
    EXPECT_VALUES(tn_load("a.npz", NULL), 0);
    ASSERT_OK(tn_archive_put(archive, repeated("a", 4093), counting(TN_SHAPE(1))));
    EXPECT_FAILURE(tn_archive_save("a.npz", archive, NULL), TN_ERROR_FILE, "limit of 4092");
    tn_archive_free(archive);
}

Test(limits, numbers_and_lines)
{
    const char *const head = MARKET "array real general\n1 1\n%0*d%*s\n";
    EXPECT_VALUES(load_text("a.csv", text_of("1\n%01000d\n", 7)), 1, 7);
    EXPECT_ERROR(load_text("a.csv", text_of("1\n%01001d\n", 7)), TN_ERROR_FILE, "limit of 1000");
    EXPECT_VALUES(load_text("a.mtx", text_of(head, 1000, 7, 3096, "")), 7);
    EXPECT_ERROR(load_text("a.mtx", text_of(head, 1001, 7, 0, "")), TN_ERROR_FILE, "limit of 1000");
    EXPECT_ERROR(load_text("a.mtx", text_of(head, 1, 7, 4096, "")), TN_ERROR_FILE, "limit of 4096");

    /* Each piece is a gzip member, and together they unpack to a line of 1 GB. */
    gzFile packed = gzopen("piece", "w");
    cr_assert(gzputs(packed, repeated("1", 1 << 20)) > 0 && gzclose(packed) == Z_OK);
    size_t size;
    const char *piece = read_file("piece", &size);
    FILE *file = fopen("a.mtx.gz", "wb");
    cr_assert_not_null(file);
    for (int i = 0; i < 1024; i++)
        fwrite(piece, 1, size, file);
    fclose(file);
    EXPECT_ERROR(tn_load("a.mtx.gz", NULL), TN_ERROR_FILE, "limit of 4096");
}

Test(limits, replayed_elements)
{
    ASSERT_OK(replay("2", "0"));
    EXPECT_FAILURE(replay("2147483649", "0"), TN_ERROR_FILE, "more than 2147483648");
}

Test(limits, token_ids)
{
    vocabulary bytes;
    ASSERT_OK(vocabulary_load(NULL, &bytes));
    json_object_set_new(json_object_get(json_object_get(bytes.document, "model"), "vocab"), "aa",
                        json_integer(1 << 24));
    char *json = json_dumps(bytes.document, 0);
    EXPECT_FAILURE(load_tokenizer(json), TN_ERROR_FILE, "0 to 16777215");
    free(json);
    vocabulary_free(&bytes);
}

/* ---- Graphs ---- */

Test(limits, graph_names_dimensions_and_ports)
{
    ASSERT_OK(tn_trace_begin());
    tn_tensor *x = tn_placeholder(repeated("x", 127), TN_RANK0, TN_FLOAT32, NULL);
    for (int i = 0; i < 32; i++)
        cr_assert_neq(tn_dimension(text_of("%d", i), 0), -1);
    for (int i = 1; i < 4096; i++)
        ASSERT_OK(tn_trace_output(text_of("%d", i), x));
    EXPECT_FAILURE(tn_trace_output(repeated("y", 128), x), TN_ERROR_ARGUMENT, "127 bytes");
    EXPECT_FAILURE(tn_trace_output("more", x), TN_ERROR_UNSUPPORTED, "at most 4096");
    cr_expect(tn_dimension("more", 0) == -1 && strstr(tn_last_error(), "at most 32"));
    cr_expect_neq(tn_trace_end(NULL), TN_OK);
}

/* Its JSON is 21 MB, and is held a few times over. */
Test(limits, graph_nodes)
{
    allow_megabytes(256);
    char *nodes = strdup(repeated("null,", (1 << 22) + 1));
    cr_assert_not_null(nodes);
    nodes[strlen(nodes) - 1] = '\0';
    EXPECT_FAILURE(load_graph(nodes), TN_ERROR_UNSUPPORTED, "at most 4194304 nodes");
    free(nodes);
}
