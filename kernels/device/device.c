#include "kernels/device/backends.h"

#include <stdlib.h>

sheaf_status sheaf_device_open(sheaf_device_kind kind, int ordinal, int threads, sheaf_device **device)
{
    static const sheaf_device_ops *const backends[] = {&sheaf_cpu_device, SHEAF_IF_CUDA(&sheaf_cuda_device)};
    if ((kind == SHEAF_CUDA && sheaf_card_count() == 0) || !backends[kind])
        return SHEAF_BAD_INPUT;
    SHEAF_CHECK(SHEAF_NEW(device, 1));
    **device = (sheaf_device){.ops = backends[kind], .kind = kind, .ordinal = ordinal, .threads = threads};
    return (*device)->ops->open(*device);
}

void sheaf_device_close(sheaf_device *device)
{
    if (device)
        device->ops->close(device);
    free(device);
}

sheaf_status sheaf_device_clone(sheaf_device *device, const void *host, int64_t bytes, void **copy)
{
    SHEAF_CHECK(device->ops->allocate(bytes, copy));
    SHEAF_CHECK(device->ops->copy(device, *copy, host, bytes));
    return device->ops->wait(device);
}

int64_t sheaf_fft_floats(const sheaf_fft_shape *shape)
{
    const int64_t last = shape->lengths[shape->rank - 1];
    int64_t floats = 2 * (shape->real ? last / 2 + 1 : last);
    for (int axis = 0; axis < shape->rank - 1; axis++)
        floats *= shape->lengths[axis];
    return floats;
}

int sheaf_fft_length(int least)
{
    for (int length = least + least % 2;; length += 2) {
        int rest = length;
        for (int factor = 2; factor <= 7; factor++)
            while (rest % factor == 0)
                rest /= factor;
        if (rest == 1)
            return length;
    }
}

sheaf_status sheaf_device_copy_now(sheaf_device *device, void *target, const void *source, int64_t bytes)
{
    SHEAF_CHECK(device->ops->copy(device, target, source, bytes));
    return device->ops->wait(device);
}
