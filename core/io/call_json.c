/* An op's attributes as JSON, both ways. */
#include "io/call_json.h"

#include <math.h>
#include <string.h>

static const char *const unwritable_reals[] = {"nan", "inf", "-inf", NULL};

/* ---- Writing ---- */

json_t *tn_real_as_json(double real)
{
    return isfinite(real) ? json_real(real)
                          : json_string(unwritable_reals[isnan(real) ? 0 : 1 + (real < 0)]);
}

json_t *tn_list_as_json(const int64_t *values, int count)
{
    json_t *list = json_array();
    for (int i = 0; i < count; i++) {
        if (json_array_append_new(list, json_integer(values[i])) != 0) {
            json_decref(list);
            return NULL;
        }
    }
    return list;
}

static json_t *attribute_as_json(const tn_attribute_def *def, const tn_attribute *given)
{
    switch (def->type) {
    case TN_ATTRIBUTE_INTEGER:
        return json_integer(given->integer);
    case TN_ATTRIBUTE_BOOL:
        return json_boolean(given->integer);
    case TN_ATTRIBUTE_DTYPE:
        return given->integer ? json_string(tn_dtype_name((tn_dtype)given->integer)) : json_null();
    case TN_ATTRIBUTE_CHOICE:
        return json_string(def->choices[given->integer]);
    case TN_ATTRIBUTE_NUMBER:
        return tn_real_as_json(given->number);
    case TN_ATTRIBUTE_LIST:
        return tn_list_as_json(given->list.sizes, given->list.rank);
    case TN_ATTRIBUTE_TEXT:
        return json_string(given->text);
    default:
        return json_null(); /* a device */
    }
}

json_t *tn_attributes_as_json(const tn_op_def *def, const tn_attribute *attributes)
{
    json_t *all = json_object();
    for (int i = 0; i < def->attribute_count; i++) {
        if (json_object_set_new(all, def->attributes[i].name,
                                attribute_as_json(&def->attributes[i], &attributes[i])) != 0) {
            json_decref(all);
            return NULL;
        }
    }
    return all;
}

/* ---- Reading ---- */

int tn_choice_from_json(const json_t *json, const char *const *words)
{
    for (int i = 0; json_is_string(json) && words[i]; i++)
        if (strcmp(json_string_value(json), words[i]) == 0)
            return i;
    return -1;
}

bool tn_real_from_json(const json_t *json, double *real)
{
    static const double values[] = {NAN, INFINITY, -INFINITY};
    int named = tn_choice_from_json(json, unwritable_reals);
    *real = named < 0 ? json_number_value(json) : values[named];
    return named >= 0 || json_is_number(json);
}

bool tn_list_from_json(const json_t *json, tn_shape *list)
{
    bool valid = json_is_array(json) && json_array_size(json) <= TN_MAX_RANK;
    for (list->rank = 0; valid && list->rank < (int)json_array_size(json); list->rank++) {
        const json_t *element = json_array_get(json, (size_t)list->rank);
        list->sizes[list->rank] = json_integer_value(element);
        valid = json_is_integer(element);
    }
    return valid;
}

bool tn_dtype_from_json(const json_t *json, tn_dtype *dtype)
{
    for (*dtype = TN_BOOL; json_is_string(json) && *dtype < TN_DTYPE_END; ++*dtype)
        if (strcmp(json_string_value(json), tn_dtype_name(*dtype)) == 0)
            return true;
    *dtype = TN_DTYPE_DEFAULT;
    return false;
}

/* NULL, or else what the JSON should have been. */
static const char *read_attribute(const tn_attribute_def *def, const json_t *json,
                                  tn_attribute *attribute)
{
    tn_dtype dtype;
    switch (def->type) {
    case TN_ATTRIBUTE_INTEGER:
        attribute->integer = json_integer_value(json);
        return json_is_integer(json) ? NULL : "an integer";
    case TN_ATTRIBUTE_BOOL:
        attribute->integer = json_is_true(json);
        return json_is_boolean(json) ? NULL : "true or false";
    case TN_ATTRIBUTE_DTYPE:
        attribute->integer = tn_dtype_from_json(json, &dtype) ? dtype : TN_DTYPE_DEFAULT;
        return attribute->integer || json_is_null(json) ? NULL : "a dtype";
    case TN_ATTRIBUTE_CHOICE:
        attribute->integer = tn_choice_from_json(json, def->choices);
        return attribute->integer >= 0 ? NULL : "a choice that this version knows";
    case TN_ATTRIBUTE_NUMBER:
        return tn_real_from_json(json, &attribute->number) ? NULL : "a number";
    case TN_ATTRIBUTE_LIST:
        return tn_list_from_json(json, &attribute->list) ? NULL : "a list of up to 16 integers";
    case TN_ATTRIBUTE_TEXT:
        return tn_attribute_set_text(attribute, json_string_value(json))
                   ? "a text of up to 135 bytes"
                   : NULL;
    default:
        return json_is_null(json) ? NULL : "null, as a device is";
    }
}

tn_status tn_attributes_from_json(const tn_op_def *def, const json_t *json,
                                  tn_attribute *attributes)
{
    size_t known = 0;
    if (!json_is_object(json))
        return tn_fail(TN_ERROR_FILE, "its \"attributes\" is not an object");
    for (int i = 0; i < def->attribute_count; i++) {
        const tn_attribute_def *attribute = &def->attributes[i];
        const json_t *value = json_object_get(json, attribute->name);
        attributes[i] = attribute->fallback;
        known += value != NULL;
        if (!value && attribute->required)
            return tn_fail(TN_ERROR_FILE, "the attribute \"%s\" is missing", attribute->name);
        const char *wanted = value ? read_attribute(attribute, value, &attributes[i]) : NULL;
        if (wanted)
            return tn_fail(TN_ERROR_FILE, "the attribute \"%s\" is not %s", attribute->name,
                           wanted);
    }
    if (known != json_object_size(json))
        return tn_fail(TN_ERROR_FILE, "it gives %s an attribute that this version lacks",
                       def->name);
    return TN_OK;
}
