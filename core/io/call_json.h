/* An op's attributes as JSON. Saved graphs and replay files spell them alike, and for good. */
#ifndef TENON_IO_CALL_JSON_H
#define TENON_IO_CALL_JSON_H

#include <tenon/op.h>

#include <jansson.h>

/* ---- Each gives NULL if there is no memory, or a text is not UTF-8. ---- */

json_t *tn_real_as_json(double real);
json_t *tn_list_as_json(const int64_t *values, int count);
json_t *tn_attributes_as_json(const tn_op_def *def, const tn_attribute *attributes);

/* ---- These take NULL as JSON of the wrong type. ---- */

bool tn_real_from_json(const json_t *json, double *real);
bool tn_list_from_json(const json_t *json, tn_shape *list);
bool tn_dtype_from_json(const json_t *json, tn_dtype *dtype);

/* Its position among `words`, which end with NULL, or -1. */
int tn_choice_from_json(const json_t *json, const char *const *words);

/* One that the file lacks may be newer than the file, and has its default. */
tn_status tn_attributes_from_json(const tn_op_def *def, const json_t *json,
                                  tn_attribute *attributes);

#endif
