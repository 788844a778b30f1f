/* What saving and loading a graph share. docs/formats.md describes the format. */
#ifndef TENON_IO_GRAPH_FILE_H
#define TENON_IO_GRAPH_FILE_H

#include "graph/graph.h"
#include "io/call_json.h"

enum { TN_GRAPH_FORMAT = 1 };

/* By tn_vertex_kind; it ends with NULL. */
extern const char *const tn_vertex_kind_names[TN_VERTEX_GRADIENT + 2];

/* A vertex's attributes by name, with {"value": N} for an extent. NULL if there is no memory. */
json_t *tn_vertex_attributes_as_json(const tn_vertex *vertex);

#endif
