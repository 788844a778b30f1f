/* The user's folder of compiled kernels. Whatever is wrong with it costs time, and nothing else. */
#ifndef TENON_CUDA_CACHE_H
#define TENON_CUDA_CACHE_H

#include <stdbool.h>
#include <stddef.h>

typedef struct cuda_image {
    char *bytes; /* from malloc */
    size_t size;
} cuda_image;

/* `shelf` names a folder within the cache, and `key` is all that the image was made from. Writing
 * removes the entries that were used longest ago, to keep the shelf within its limit. A read that
 * fails for want of memory sets errno to ENOMEM. */
bool cuda_cache_read(const char *shelf, const char *key, cuda_image *image);
void cuda_cache_write(const char *shelf, const char *key, const cuda_image *image);

#endif
