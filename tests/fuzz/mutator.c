/* Changes the JSON in an input as a tree, so that most results get past Jansson to our own code:
 * a whole file, the header of a safetensors file, or the graph or call in its metadata. */
#include <tenon/author.h>

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

#define ONE_OF(array) ((array)[below(sizeof(array) / sizeof *(array))])

static unsigned state;

static size_t below(size_t count)
{
    return count ? (size_t)rand_r(&state) % count : 0;
}

/* ---- New values ---- */

static json_t *any_integer(json_int_t old)
{
    static const int bits[] = {4, 5, 8, 16, 20, 30, 31, 32, 33, 61, 62, 63, 63};
    uint64_t edge = (UINT64_C(1) << ONE_OF(bits)) - below(2);
    const uint64_t values[] = {
        below(3), below(6),          -below(4),         below(20),
        edge,     (uint64_t)old + 1, (uint64_t)old - 1, below(2) ? edge : -edge};
    return json_integer((json_int_t)ONE_OF(values));
}

static json_t *any_real(void)
{
    static const double values[] = {0, -0.0, 0.5, 1, -1, 2, 1e-300, 1e10, 0x1p63, -0x1p63, 1e308};
    static const char *const names[] = {"nan", "inf", "-inf"};
    return below(5) ? json_real(ONE_OF(values)) : json_string(ONE_OF(names));
}

static json_t *any_dtype(void)
{
    return json_string(tn_dtype_name((tn_dtype)(1 + below(TN_DTYPE_END - 1))));
}

static json_t *any_text(const char *old)
{
    static const char *const words[] = {"BOOL", "I8",  "I16", "I32",  "I64", "U8", "U16",
                                        "U32",  "U64", "F16", "BF16", "F32", "F64"};
    char text[256];
    size_t length = strnlen(old, sizeof text);
    memcpy(text, old, length);
    if (below(3) == 0)
        return *old < 'a' ? json_string(ONE_OF(words)) : any_dtype();
    return json_stringn(text, LLVMFuzzerMutate((uint8_t *)text, length, sizeof text));
}

static json_t *any_attribute(const tn_attribute_def *def)
{
    size_t count = 0;
    switch (def->type) {
    case TN_ATTRIBUTE_INTEGER:
        return any_integer(0);
    case TN_ATTRIBUTE_BOOL:
        return json_boolean(below(2));
    case TN_ATTRIBUTE_DTYPE:
        return any_dtype();
    case TN_ATTRIBUTE_CHOICE:
        while (def->choices[count])
            count++;
        return json_string(def->choices[below(count)]);
    case TN_ATTRIBUTE_NUMBER:
        return any_real();
    case TN_ATTRIBUTE_LIST:
        return below(2) ? json_pack("[o]", any_integer(0))
                        : json_pack("[oo]", any_integer(0), any_integer(0));
    default:
        return json_null();
    }
}

/* ---- Calls ---- */

static const tn_op_def *any_op(void)
{
    static int count;
    while (tn_op_at(count))
        count++;
    return tn_op_definition(tn_op_at((int)below((size_t)count)));
}

static void change_call(json_t *call)
{
    const char *key = json_object_get(call, "op") ? "op" : "name";
    const char *name = json_string_value(json_object_get(call, key));
    const tn_op *op;
    bool other = !name || below(4) == 0 || tn_op_find(name, &op);
    const tn_op_def *def = other ? any_op() : tn_op_definition(op);
    json_t *attributes = json_object_get(call, "attributes");
    if (other)
        json_object_clear(attributes);
    json_object_set_new(call, key, json_string(def->name));
    for (int i = 0; i < def->attribute_count; i++)
        if ((other && def->attributes[i].required) || below((size_t)def->attribute_count) == 0)
            json_object_set_new(attributes, def->attributes[i].name,
                                any_attribute(&def->attributes[i]));
}

/* A call on the latest value and on earlier ones becomes the graph's first output. */
static void extend_graph(json_t *graph)
{
    json_t *nodes = json_object_get(graph, "nodes"), *inputs = json_array();
    size_t values = 0;
    for (size_t i = 0; i < json_array_size(nodes); i++)
        values += json_integer_value(json_object_get(json_array_get(nodes, i), "results")) & 31;
    const tn_op_def *def = any_op();
    size_t count = (size_t)def->input_count - below((size_t)def->optional_inputs + 1);
    for (size_t i = 0; i < count; i++)
        json_array_append_new(inputs, json_integer((json_int_t)(i ? below(values) : values - 1)));
    json_t *node = json_pack("{ss ss so si s{}}", "kind", "op", "name", def->name, "inputs", inputs,
                             "results", 1, "attributes");
    change_call(node);
    json_array_append_new(nodes, node);
    json_object_set_new(json_array_get(json_object_get(graph, "outputs"), 0), "value",
                        json_integer((json_int_t)values));
}

/* ---- The tree ---- */

typedef struct place {
    json_t *parent, *value;
    const char *key; /* NULL in an array */
    size_t position;
} place;

static place any_member(json_t *parent)
{
    place at = {.parent = parent, .position = below(json_array_size(parent))};
    void *member = json_object_iter(parent);
    for (size_t skipped = below(json_object_size(parent)); skipped; skipped--)
        member = json_object_iter_next(parent, member);
    at.key = json_object_iter_key(member);
    at.value = member ? json_object_iter_value(member) : json_array_get(parent, at.position);
    return at;
}

static place any_place(json_t *root)
{
    place at = any_member(root);
    for (int tries = 0; tries < 3 && !json_is_array(at.value) && !json_is_object(at.value); tries++)
        at = any_member(root);
    while ((json_array_size(at.value) || json_object_size(at.value)) &&
           below(json_object_get(at.value, "attributes") ? 3 : 8))
        at = any_member(at.value);
    return at;
}

static json_t *changed(json_t *value, json_t *root)
{
    if (below(8) == 0 || json_is_object(value))
        return below(6) ? json_deep_copy(any_place(root).value) : json_null();
    if (json_is_array(value))
        return below(2) ? json_pack("[o]", any_integer(0)) : json_array();
    if (json_is_string(value))
        return any_text(json_string_value(value));
    if (json_is_boolean(value))
        return json_boolean(json_is_false(value));
    return json_is_real(value) ? any_real() : any_integer(json_integer_value(value));
}

static void change_tree(json_t *root)
{
    place at = any_place(root);
    json_t *call = json_object_get(root, "op") && below(3) == 0 ? root : at.value;
    size_t choice = below(12);
    if (json_object_get(root, "nodes") && below(5) == 0)
        extend_graph(root);
    else if (json_object_get(call, "attributes"))
        change_call(call);
    else if (at.key && choice == 0)
        json_object_del(at.parent, at.key);
    else if (at.key)
        json_object_set_new(at.parent, at.key, changed(at.value, root));
    else if (choice == 0)
        json_array_remove(at.parent, at.position);
    else if (choice < 3)
        json_array_insert_new(at.parent, at.position, json_deep_copy(at.value));
    else
        json_array_set_new(at.parent, at.position, changed(at.value, root));
}

static void change_document(json_t *document)
{
    place entry = any_member(json_object_get(document, "__metadata__"));
    const char *text = json_string_value(entry.value);
    json_t *inner = text && below(8) ? json_loads(text, 0, NULL) : NULL;
    change_tree(inner ? inner : document);
    char *dumped = json_dumps(inner, JSON_COMPACT);
    if (dumped)
        json_string_set(entry.value, dumped);
    free(dumped);
    json_decref(inner);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    state = seed;
    uint64_t length = size;
    size_t start = size > sizeof length && data[sizeof length - 1] == 0 ? sizeof length : 0;
    memcpy(&length, data, start);
    bool as_tree = length && length <= size - start && data[start] == '{' && below(16);
    size_t rest = as_tree ? size - start - length : 0;
    if (rest && below(8) == 0) {
        LLVMFuzzerMutate(data + size - rest, rest, rest);
        return size;
    }
    json_t *document = as_tree ? json_loadb((const char *)data + start, length, 0, NULL) : NULL;
    if (document)
        change_document(document);
    char *text = json_dumps(document, JSON_COMPACT);
    json_decref(document);
    length = text ? strlen(text) : 0;
    bool fits = text && start + length + rest <= room;
    if (fits) {
        memmove(data + start + length, data + size - rest, rest);
        memcpy(data, &length, start);
        memcpy(data + start, text, length);
    }
    free(text);
    return fits ? start + length + rest : LLVMFuzzerMutate(data, size, room);
}
