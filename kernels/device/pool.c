#include "kernels/device/pool.h"

void *sheaf_pool_take(sheaf_pool *pool, int64_t bytes)
{
    pool->bytes += bytes;
    if (!pool->device || bytes == 0 || pool->status != SHEAF_OK)
        return NULL;
    pool->status = pool->count < SHEAF_POOL_ARRAYS
                       ? pool->device->ops->allocate(bytes, &pool->arrays[pool->count])
                       : sheaf_fail(SHEAF_FAILED, "a pool holds at most %d arrays", SHEAF_POOL_ARRAYS);
    return pool->status == SHEAF_OK ? pool->arrays[pool->count++] : NULL;
}

void *sheaf_pool_copy(sheaf_pool *pool, const void *host, int64_t bytes)
{
    void *array = sheaf_pool_take(pool, bytes);
    if (array)
        pool->status = sheaf_device_copy_now(pool->device, array, host, bytes);
    return array;
}

void sheaf_pool_release(sheaf_pool *pool)
{
    while (pool->count > 0)
        pool->device->ops->release(pool->arrays[--pool->count]);
}
