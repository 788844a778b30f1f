/* The kernel cache: one entry for each spec, prepared at most once on each device. */
#ifndef TENON_DEVICE_KERNEL_H
#define TENON_DEVICE_KERNEL_H

#include "device/device.h"

typedef struct tn_kernel tn_kernel;

/* The entry holds its own copy of the spec, and lives as long as the process. */
tn_status tn_kernel_for(const tn_kernel_spec *spec, tn_kernel **kernel);

/* A launch does this by itself. TN_ERROR_UNSUPPORTED if the backend declines. */
tn_status tn_kernel_prepare(tn_kernel *kernel, tn_device *device);

tn_status tn_kernel_launch(tn_kernel *kernel, tn_device *device, const tn_launch *launch);

/* Releases all that the device has prepared. */
void tn_kernels_release(tn_device *device);

#endif
