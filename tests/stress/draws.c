/* Arguments for random calls: mostly right, at times not. */
#include "draws.h"

#include <limits.h>
#include <math.h>

holdings held;
static uint64_t state;

void seed_draws(uint64_t seed)
{
    state = (seed + 1) * UINT64_C(0x9e3779b97f4a7c15);
}

int below(int limit)
{
    state = state * UINT64_C(6364136223846793005) + 1;
    return (int)((state >> 33) % (uint64_t)limit);
}

bool errs(void)
{
    return below(16) == 0;
}

/* A size is small, or too large to allocate. */
int64_t any_integer(void)
{
    static const int64_t odd[] = {0, -1, -7, INT64_C(1) << 61, INT64_MAX, INT64_MIN};
    return errs() ? PICK(odd) : 1 + below(3);
}

int any_axis(void)
{
    static const int odd[] = {2, -3, 16, 64, INT_MAX, INT_MIN};
    return errs() ? PICK(odd) : below(3) - 1;
}

double any_real(void)
{
    static const double odd[] = {0, -1, 1e300, INFINITY, NAN};
    return errs() ? PICK(odd) : 0.25 * (1 + below(3));
}

tn_dtype any_dtype(void)
{
    return below(4) ? TN_FLOAT32 : below(2) ? TN_INT64 : (tn_dtype)(below(TN_DTYPE_END + 2) - 1);
}

static tn_shape with_odd_rank(tn_shape list)
{
    static const int odd[] = {-1, TN_MAX_RANK, TN_MAX_RANK + 1, INT_MAX, INT_MIN};
    list.rank = errs() ? PICK(odd) : list.rank;
    return list;
}

tn_shape any_shape(void)
{
    tn_shape shape = {below(3) ? 2 : below(5), {0}};
    for (int axis = 0; axis < TN_MAX_RANK; axis++)
        shape.sizes[axis] = axis >= shape.rank ? 1 : below(4) ? 2 : any_integer();
    return with_odd_rank(shape);
}

tn_shape any_axes(void)
{
    tn_shape axes = {below(3), {0}};
    for (int i = 0; i < axes.rank; i++)
        axes.sizes[i] = errs() ? any_integer() : any_axis();
    return with_odd_rank(axes);
}

const char *any_name(void)
{
    static const char *const plain[] = {"a", "b", "c"};
    static const char *const odd[] = {NULL, "", "%s%n", "\xff", "*", "a.weight", "a.b", "."};
    return errs() ? PICK(odd) : PICK(plain);
}

const char *any_path(void)
{
    static const char *const others[] = {"x.npy", "x.npz", "x.csv", "x.mtx"};
    static const char *const odd[] = {NULL, "", ".", "x", "absent/x.safetensors"};
    return errs() ? PICK(odd) : below(4) ? "x.safetensors" : PICK(others);
}

tn_device *any_device(void)
{
    static const char *const names[] = {"cpu", "ref", "faulty", "faulty:1", "absent"};
    tn_device *device = NULL;
    if (below(2))
        tn_device_find(PICK(names), &device);
    return device;
}

tn_tensor *any_tensor(void)
{
    return errs() && below(2) ? NULL : held.slots[below(SLOTS)];
}

tn_tensor *any_parameter(void)
{
    tn_tensor *x = any_tensor();
    for (int tries = 0; tries < SLOTS && !tn_requires_grad(x); tries++)
        x = any_tensor();
    return x;
}

tn_tensor **any_tensors(void)
{
    static tn_tensor *list[LIST_LENGTH];
    bool parameters = below(2);
    for (int i = 0; i < LIST_LENGTH; i++)
        list[i] = parameters ? any_parameter() : any_tensor();
    return OR_NULL(list);
}

int any_count(void)
{
    static const int odd[] = {0, -1, INT_MIN, LIST_LENGTH};
    return errs() ? PICK(odd) : 1 + below(2);
}
