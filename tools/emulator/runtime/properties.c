/* Describes the emulated device: the limits of compute capability 9.0. */
#include "runtime.h"

#include "common/compile.h"
#include "common/report.h"

const struct cudaDeviceProp device_properties = {
    .name = "Tenon CUDA emulator",
    .major = 9,
    .minor = 0,
    .warpSize = 32,
    .maxThreadsPerBlock = 1024,
    .maxThreadsPerMultiProcessor = 2048,
    .maxBlocksPerMultiProcessor = 32,
    .maxThreadsDim = {1024, 1024, 64},
    .maxGridSize = {INT32_MAX, 65535, 65535},
    .sharedMemPerBlock = DEFAULT_SHARED_LIMIT,
    .sharedMemPerBlockOptin = OPT_IN_SHARED_LIMIT,
    .sharedMemPerMultiprocessor = OPT_IN_SHARED_LIMIT + 1024,
    .regsPerBlock = 65536,
    .regsPerMultiprocessor = 65536,
    .totalConstMem = 65536,
    .canMapHostMemory = 1,
    .unifiedAddressing = 1,
};

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device)
{
    cudaError_t error =
        properties ? device_check(device) : emulator_keep_error(cudaErrorInvalidValue);
    if (error != cudaSuccess || !properties)
        return error;
    *properties = device_properties;
    properties->totalGlobalMem = emulator_read_settings()->memory;
    properties->multiProcessorCount = emulator_read_settings()->multiprocessors;
    properties->pciBusID = device;
    properties->uuid.bytes[0] = (char)device;
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device)
{
    const struct cudaDeviceProp *has = &device_properties;
    const struct {
        enum cudaDeviceAttr attribute;
        int value;
    } known[] = {
        {cudaDevAttrComputeCapabilityMajor, has->major},
        {cudaDevAttrComputeCapabilityMinor, has->minor},
        {cudaDevAttrMultiProcessorCount, emulator_read_settings()->multiprocessors},
        {cudaDevAttrWarpSize, has->warpSize},
        {cudaDevAttrMaxThreadsPerBlock, has->maxThreadsPerBlock},
        {cudaDevAttrMaxThreadsPerMultiProcessor, has->maxThreadsPerMultiProcessor},
        {cudaDevAttrMaxBlocksPerMultiprocessor, has->maxBlocksPerMultiProcessor},
        {cudaDevAttrMaxBlockDimX, has->maxThreadsDim[0]},
        {cudaDevAttrMaxBlockDimY, has->maxThreadsDim[1]},
        {cudaDevAttrMaxBlockDimZ, has->maxThreadsDim[2]},
        {cudaDevAttrMaxGridDimX, has->maxGridSize[0]},
        {cudaDevAttrMaxGridDimY, has->maxGridSize[1]},
        {cudaDevAttrMaxGridDimZ, has->maxGridSize[2]},
        {cudaDevAttrMaxSharedMemoryPerBlock, (int)has->sharedMemPerBlock},
        {cudaDevAttrMaxSharedMemoryPerBlockOptin, (int)has->sharedMemPerBlockOptin},
        {cudaDevAttrMaxSharedMemoryPerMultiprocessor, (int)has->sharedMemPerMultiprocessor},
        {cudaDevAttrMaxRegistersPerBlock, has->regsPerBlock},
        {cudaDevAttrCanMapHostMemory, has->canMapHostMemory},
        {cudaDevAttrUnifiedAddressing, has->unifiedAddressing},
        {cudaDevAttrManagedMemory, has->managedMemory},
        {cudaDevAttrMemoryPoolsSupported, has->memoryPoolsSupported},
        {cudaDevAttrCooperativeLaunch, has->cooperativeLaunch},
        {cudaDevAttrIntegrated, has->integrated},
    };
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (known[i].attribute == attribute)
            return device_answer(device, value, known[i].value);
    return emulator_keep_error(reported(cudaErrorNotSupported,
                                        "attribute %d of cudaDeviceGetAttribute is not emulated",
                                        attribute));
}

cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer)
{
    cudaError_t error = device_check(peer);
    return error == cudaSuccess ? device_answer(device, can, 0) : error;
}

cudaError_t cudaDriverGetVersion(int *version)
{
    if (!version)
        return cudaErrorInvalidValue;
    *version = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaRuntimeGetVersion(int *version)
{
    return cudaDriverGetVersion(version);
}
