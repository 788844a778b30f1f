/* All that a program needs. A plugin includes <tenon/author.h> instead. */
#ifndef TENON_TENON_H
#define TENON_TENON_H

#include <tenon/autograd.h>
#include <tenon/check.h>
#include <tenon/checkpoint.h>
#include <tenon/dlpack.h>
#include <tenon/drift.h>
#include <tenon/extent.h>
#include <tenon/graph.h>
#include <tenon/io.h>
#include <tenon/layer.h>
#include <tenon/live.h>
#include <tenon/network.h>
#include <tenon/op.h>
#include <tenon/ops.h>
#include <tenon/optimizer.h>
#include <tenon/parallel.h>
#include <tenon/profile.h>
#include <tenon/settings.h>
#include <tenon/sparse.h>
#include <tenon/tensor.h>

#endif
