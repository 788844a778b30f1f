/* Matrix Market files, plain or gzipped. */
#ifndef TENON_IO_MARKET_H
#define TENON_IO_MARKET_H

#include "io/archive.h"

#include <zlib.h>

/* A zlib stream over a copy of the file's descriptor. */
tn_status tn_open_gzip(FILE *stream, const char *mode, gzFile *file);

/* Sparse for a file of coordinates, dense for an array. `dtype` may be the default. */
tn_tensor *tn_read_market(const tn_input *input, tn_dtype dtype);

#endif
