/* From kernel source to an image that the driver loads. */
#ifndef TENON_CUDA_COMPILE_H
#define TENON_CUDA_COMPILE_H

#include "cache.h"

#include <tenon/status.h>

typedef struct cuda_target {
    int architecture; /* 90 for sm_90 */
    bool is_virtual;  /* PTX, for a GPU that is newer than NVRTC */
    bool emulated;
    int nvrtc_version; /* 1208 for 12.8 */
} cuda_target;

/* Opens NVRTC, and chooses what it will make for a GPU of this architecture. */
tn_status cuda_choose_target(int architecture, bool emulated, cuda_target *target);

/* Both are the caller's to free. */
typedef struct cuda_report {
    char *log; /* with the assembler's account of registers and spills */
    cuda_image ptx;
} cuda_report;

/* Runs NVRTC. `report` may be NULL. */
tn_status cuda_compile(const cuda_target *target, const char *source, cuda_image *image,
                       cuda_report *report);

/* As cuda_compile, through the disk cache. `afresh` replaces what that holds. */
tn_status cuda_image_of(const cuda_target *target, const char *source, bool afresh,
                        cuda_image *image);

#endif
