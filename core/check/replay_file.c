/* The replay file: safetensors, with each input's buffer as a vector and all else as JSON in the
 * metadata. Nothing in a file is trusted. */
#include "autograd/autograd.h"
#include "base/json.h"
#include "check/proof.h"
#include "io/call_json.h"
#include "io/file.h"

#include <tenon/io.h>

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define KEY "tenon.replay"
enum { VERSION = 1 };

static const char *const rules[] = {[TN_SUMS_ANY_DATA] = "any data",
                                    [TN_SUMS_ZERO_MEAN] = "zero mean",
                                    [TN_SUMS_EXACT] = "small integers",
                                    NULL};

static tn_text tensor_name(int input)
{
    tn_text name;
    snprintf(name.text, sizeof name.text, "input%d", input);
    return name;
}

/* ---- Writing ---- */

static json_t *input_json(const tn_held *held, int input)
{
    const tn_layout *layout = &held->layout;
    if (held->kind == TN_HELD_ABSENT)
        return json_null();
    if (held->kind == TN_HELD_SCALAR)
        return json_pack("{so}", "scalar",
                         tn_is_float(held->dtype) ? tn_real_as_json(held->scalar.float64)
                                                  : json_integer(held->scalar.int64));
    return json_pack("{ss so so sI sb}", "tensor", tensor_name(input).text, "shape",
                     tn_list_as_json(layout->shape.sizes, layout->shape.rank), "strides",
                     tn_list_as_json(layout->strides, layout->shape.rank), "offset",
                     (json_int_t)layout->offset, "mapped", held->memory == TN_MEMORY_MAPPED);
}

json_t *tn_specimen_json(const tn_specimen *specimen)
{
    const tn_op_def *def = &specimen->op->def;
    json_t *attributes = tn_attributes_as_json(def, specimen->attributes), *inputs = json_array();
    int count = def->input_count;
    while (count && specimen->inputs[count - 1].kind == TN_HELD_ABSENT)
        count--;
    for (int i = 0; i < count; i++)
        json_array_append_new(inputs, input_json(&specimen->inputs[i], i));
    tn_fused_parts parts = {.forward = specimen->op};
    json_t *backward =
        tn_fused_vjp_parts(specimen->op, &parts)
            ? json_pack("{si si}", "wanted", (int)parts.wanted, "outputs", parts.output_count)
            : NULL;
    return json_pack("{si so so* so so ss ss ss}", "version", VERSION, "op",
                     tn_json_text(parts.forward->def.name), "backward", backward, "attributes",
                     attributes, "inputs", inputs, "sums", rules[specimen->sums], "device",
                     specimen->device, "against", specimen->against);
}

static tn_status check_registered(const tn_op *op)
{
    tn_fused_parts parts = {.forward = op};
    const tn_op *found;
    tn_fused_vjp_parts(op, &parts);
    if (tn_op_find(parts.forward->def.name, &found) || found != parts.forward)
        return tn_fail(TN_ERROR_UNSUPPORTED, "%s is in no registry, so no file can name it",
                       op->def.name);
    return TN_OK;
}

static tn_status fill_archive(const tn_specimen *specimen, json_t *notes, tn_archive *archive)
{
    json_t *all = tn_specimen_json(specimen);
    json_object_update_missing(all, notes);
    char *text = tn_json_dump(all, JSON_COMPACT);
    tn_status status = text ? tn_archive_set_metadata(archive, KEY, text)
                            : tn_fail(TN_ERROR_MEMORY, "out of host memory for the metadata");
    free(text);
    json_decref(all);
    for (int i = 0; !status && i < TN_MAX_INPUTS; i++) {
        const tn_held *held = &specimen->inputs[i];
        if (held->kind == TN_HELD_TENSOR)
            status = tn_archive_put(archive, tensor_name(i).text,
                                    tn_from_data(held->bytes, TN_SHAPE(held->length), held->dtype));
    }
    return status;
}

tn_status tn_specimen_save(const tn_specimen *specimen, json_t *notes, const char *path)
{
    tn_device *host;
    tn_status status = check_registered(specimen->op);
    if (status || (status = tn_host_device(&host)))
        return status;
    tn_aside aside = tn_enter_checker(host);
    tn_archive *archive = tn_archive_new();
    status = fill_archive(specimen, notes, archive);
    if (!status)
        status = tn_archive_save(path, archive, NULL);
    tn_archive_free(archive);
    tn_leave_checker(&aside);
    return status;
}

/* ---- Reading ---- */

/* Every element must lie in the buffer. No sum here overflows, since each term is checked. */
static tn_status check_layout(const tn_layout *layout, int64_t length)
{
    if (tn_check_shape(&layout->shape))
        return TN_ERROR_FILE;
    int64_t count = tn_shape_count(&layout->shape), low = layout->offset, high = low;
    if (count > TN_SPECIMEN_LIMIT || length > TN_SPECIMEN_LIMIT)
        return tn_fail(TN_ERROR_FILE, "it has more than %" PRId64 " elements", TN_SPECIMEN_LIMIT);
    bool inside = low >= 0 && low < length;
    for (int axis = 0; count && inside && axis < layout->shape.rank; axis++) {
        int64_t stride = layout->strides[axis];
        inside = stride >= -TN_SPECIMEN_LIMIT && stride <= TN_SPECIMEN_LIMIT;
        *(stride < 0 ? &low : &high) += inside ? (layout->shape.sizes[axis] - 1) * stride : 0;
        inside &= low >= 0 && high < length;
    }
    if (count && !inside)
        return tn_fail(TN_ERROR_FILE,
                       "its shape, strides and offset reach outside its buffer of %" PRId64
                       " elements",
                       length);
    return TN_OK;
}

static tn_status read_tensor(json_t *facts, tn_archive *archive, tn_held *held)
{
    const char *name;
    json_t *sizes, *steps;
    json_int_t offset;
    int mapped = false;
    tn_shape strides, stored;
    tn_layout *layout = &held->layout;
    if (json_unpack(facts, "{ss so so sI s?b}", "tensor", &name, "shape", &sizes, "strides", &steps,
                    "offset", &offset, "mapped", &mapped) ||
        !tn_list_from_json(sizes, &layout->shape) || !tn_list_from_json(steps, &strides) ||
        strides.rank != layout->shape.rank)
        return tn_fail(TN_ERROR_FILE, "it needs a tensor, an offset, and a shape and strides of "
                                      "one rank, up to 16");
    memcpy(layout->strides, strides.sizes, (size_t)strides.rank * sizeof(int64_t));
    layout->offset = offset;
    held->kind = TN_HELD_TENSOR;
    held->memory = mapped ? TN_MEMORY_MAPPED : TN_MEMORY_DEVICE;
    tn_status status = tn_archive_describe(archive, name, &stored, &held->dtype);
    if (!status && tn_archive_sparse_count(archive, name) >= 0)
        return tn_fail(TN_ERROR_FILE, "its buffer \"%s\" is a sparse tensor", name);
    if (status || (status = check_layout(layout, tn_shape_count(&stored))))
        return status;
    if (tn_shape_count(&layout->shape) == 0)
        *layout = (tn_layout){.shape = layout->shape};
    tn_tensor *buffer = tn_archive_get(archive, name);
    if ((status = tn_status_of(buffer)) || (status = tn_held_allocate(held)) ||
        (status = tn_download(buffer, buffer->layout.offset, held->length, held->bytes)))
        return status;
    for (int64_t i = 0; held->dtype == TN_BOOL && i < held->length; i++)
        held->bytes[i] = held->bytes[i] != 0;
    return TN_OK;
}

static tn_status read_input(json_t *facts, tn_archive *archive, tn_held *held)
{
    json_t *scalar = json_object_get(facts, "scalar");
    if (!scalar)
        return json_is_null(facts) ? TN_OK : read_tensor(facts, archive, held);
    *held = (tn_held){TN_HELD_SCALAR, json_is_integer(scalar) ? TN_INT64 : TN_FLOAT32,
                      .scalar.int64 = json_integer_value(scalar)};
    return json_is_integer(scalar) || tn_real_from_json(scalar, &held->scalar.float64)
               ? TN_OK
               : tn_fail(TN_ERROR_FILE, "its scalar is not a number");
}

static tn_status read_backward(json_t *backward, const tn_op **op)
{
    const tn_op_def *def = &(*op)->def;
    json_int_t wanted, outputs;
    if (json_unpack(backward, "{sI sI}", "wanted", &wanted, "outputs", &outputs) ||
        !(def->flags & TN_OP_ELEMENTWISE) || !def->lower || !tn_is_differentiable(def) ||
        wanted < 1 || wanted >> def->input_count || outputs < 1 ||
        outputs > (TN_MAX_INPUTS - def->input_count) / 2)
        return tn_fail(TN_ERROR_FILE, "%s has no such backward op", def->name);
    *op = tn_fused_vjp_op((tn_fused_parts){*op, (uint32_t)wanted, (int)outputs});
    return *op ? TN_OK : tn_fail_host_memory(sizeof **op);
}

static bool read_device(const char *name, char *to, size_t room)
{
    return name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_:")] == '\0' && *name &&
           snprintf(to, room, "%s", name) < (int)room;
}

static tn_status read_call(json_t *all, tn_archive *archive, tn_specimen *specimen)
{
    const char *op, *device, *against;
    json_t *attributes, *inputs, *sums, *backward = NULL;
    json_error_t error;
    if (json_unpack_ex(all, &error, 0, "{ss s?o so so so ss ss}", "op", &op, "backward", &backward,
                       "attributes", &attributes, "inputs", &inputs, "sums", &sums, "device",
                       &device, "against", &against))
        return tn_fail(TN_ERROR_FILE, "its metadata is incomplete: %s", error.text);
    if (tn_choice_from_json(sums, rules) < 0)
        return tn_fail(TN_ERROR_FILE, "its \"sums\" is no known rule");
    specimen->sums = (tn_sum_rule)tn_choice_from_json(sums, rules);
    if (!read_device(device, specimen->device, sizeof specimen->device) ||
        !read_device(against, specimen->against, sizeof specimen->against))
        return tn_fail(TN_ERROR_FILE, "its \"device\" or \"against\" is not a device's name");
    tn_status status = tn_op_find(op, &specimen->op);
    if (status || (backward && (status = read_backward(backward, &specimen->op))) ||
        (status = tn_attributes_from_json(&specimen->op->def, attributes, specimen->attributes)))
        return status;
    int most = specimen->op->def.input_count;
    if (!json_is_array(inputs) || json_array_size(inputs) > (size_t)most)
        return tn_fail(TN_ERROR_FILE, "its \"inputs\" is not a list of at most %d", most);
    for (size_t i = 0; i < json_array_size(inputs); i++)
        if ((status = read_input(json_array_get(inputs, i), archive, &specimen->inputs[i])))
            return tn_fail(status, "input %zu: %s", i, tn_last_error());
    return TN_OK;
}

static tn_status read_archive(tn_archive *archive, tn_specimen *specimen, json_t **all)
{
    const char *text = tn_archive_metadata(archive, KEY);
    json_error_t error;
    if (!text)
        return tn_fail(TN_ERROR_FILE, "it is no replay file: its metadata has no \"" KEY "\"");
    if (tn_json_parse(text, strlen(text), JSON_REJECT_DUPLICATES, all, &error))
        return TN_ERROR_MEMORY;
    if (!*all)
        return tn_fail(TN_ERROR_FILE, "its metadata is not valid JSON: %s", error.text);
    tn_status status =
        tn_check_format_version(json_integer_value(json_object_get(*all, "version")), VERSION);
    return status ? status : read_call(*all, archive, specimen);
}

tn_status tn_specimen_load(const char *path, tn_specimen **specimen, json_t **notes)
{
    tn_device *host;
    tn_archive *archive = NULL;
    *specimen = NULL;
    *notes = NULL;
    tn_status status = tn_host_device(&host);
    if (status)
        return status;
    tn_aside aside = tn_enter_checker(host);
    status = tn_archive_open(path, NULL, &archive);
    if (!status && !(*specimen = calloc(1, sizeof **specimen)))
        status = tn_fail_host_memory(sizeof **specimen);
    if (!status && (status = read_archive(archive, *specimen, notes)))
        tn_fail_in(status, path);
    tn_archive_free(archive);
    tn_leave_checker(&aside);
    if (status) {
        tn_specimen_free(*specimen);
        json_decref(*notes);
        *specimen = NULL;
        *notes = NULL;
    }
    return status;
}
