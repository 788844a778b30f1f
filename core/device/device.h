/* An open device. */
#ifndef TENON_DEVICE_DEVICE_H
#define TENON_DEVICE_DEVICE_H

#include "device/pool.h"

#include <tenon/backend.h>
#include <tenon/device.h>

#define TN_MAX_DEVICES 64

struct tn_invocation;

struct tn_device {
    const tn_backend *backend;
    void *state; /* the backend's */
    int index;   /* among the backend's devices */
    int number;  /* among all */
    atomic_bool open;
    atomic_bool named; /* selected by its name, not by `auto` or from a list */
    tn_device_info info;
    char name[80];
    tn_pool pool;
    _Atomic int64_t host_fallbacks;
    /* Of a device that only records: takes a call that no lowering will run. */
    tn_status (*defer)(struct tn_invocation *invocation);
};

/* Finds or opens one device of a backend, which need not come from a plugin. */
tn_status tn_device_open(const tn_backend *backend, int index, tn_device **device);

/* Replaces NULL with the selected device, and opens a device again after tn_shutdown. */
tn_status tn_device_resolve(tn_device **device);

#endif
