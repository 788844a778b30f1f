/* Extents. */
#include <tenon/extent.h>

tn_extent tn_extent_of(const tn_tensor *x, int axis)
{
    return tn_size(x, axis);
}
tn_shape tn_extents_of(const tn_tensor *x)
{
    return tn_shape_of(x);
}
bool tn_extent_is_known(tn_extent extent)
{
    return extent > INT64_MIN / 2;
}
tn_extent tn_extent_add(tn_extent a, tn_extent b)
{
    return a + b;
}
tn_extent tn_extent_subtract(tn_extent a, tn_extent b)
{
    return a - b;
}
tn_extent tn_extent_multiply(tn_extent a, tn_extent b)
{
    return a * b;
}
tn_extent tn_extent_divide(tn_extent a, tn_extent b)
{
    return b ? a / b - (a % b && (a < 0) != (b < 0)) : 0;
}
tn_extent tn_extent_minimum(tn_extent a, tn_extent b)
{
    return a < b ? a : b;
}
tn_extent tn_extent_maximum(tn_extent a, tn_extent b)
{
    return a > b ? a : b;
}
tn_tensor *tn_extent_scalar(tn_extent extent)
{
    return tn_scalar_int(extent);
}
