/* All that the author of an op or a backend needs. */
#ifndef TENON_AUTHOR_H
#define TENON_AUTHOR_H

#include <tenon/cuda.h>
#include <tenon/infer.h>
#include <tenon/kernel.h>
#include <tenon/plugin.h>
#include <tenon/samples.h>
#include <tenon/tenon.h>

/* The number of entries in an array. */
#define TN_LENGTH(table) ((int)(sizeof(table) / sizeof((table)[0])))

#endif
