#include "kernels/device/ferry.h"

static const int64_t LARGEST_BUFFER = 8 * SHEAF_MIB;

int64_t sheaf_ferry_bytes(int64_t largest)
{
    return 2 * sheaf_clamp(largest, 4096, LARGEST_BUFFER);
}

sheaf_status sheaf_ferry_open(sheaf_ferry *ferry, const sheaf_device *like, int64_t largest)
{
    *ferry = (sheaf_ferry){.buffer_bytes = LARGEST_BUFFER};
    if (like->kind == SHEAF_CPU)
        return SHEAF_OK;
    ferry->buffer_bytes = sheaf_ferry_bytes(largest) / 2;
    SHEAF_CHECK(sheaf_device_open(SHEAF_CPU, 0, like->threads, &ferry->host));
    SHEAF_CHECK(sheaf_device_open(like->kind, like->ordinal, 1, &ferry->device));
    SHEAF_CHECK(ferry->device->ops->allocate_pinned(2 * ferry->buffer_bytes, &ferry->buffers[0]));
    ferry->buffers[1] = (char *)ferry->buffers[0] + ferry->buffer_bytes;
    return SHEAF_OK;
}

void sheaf_ferry_close(sheaf_ferry *ferry)
{
    if (ferry->buffers[0])
        ferry->device->ops->release_pinned(ferry->buffers[0]);
    sheaf_device_close(ferry->device);
    sheaf_device_close(ferry->host);
}

sheaf_status sheaf_ferry_upload(sheaf_ferry *ferry, void *target, const void *source, int64_t bytes)
{
    sheaf_device *device = ferry->device;
    for (int64_t first = 0, turn = 0; first < bytes; first += ferry->buffer_bytes, turn++) {
        const int64_t count = sheaf_min(ferry->buffer_bytes, bytes - first);
        void *buffer = ferry->buffers[turn % 2];
        SHEAF_CHECK(ferry->host->ops->copy(ferry->host, buffer, (const char *)source + first, count));
        SHEAF_CHECK(device->ops->wait(device)); /* frees the other buffer */
        SHEAF_CHECK(device->ops->copy(device, (char *)target + first, buffer, count));
    }
    return device->ops->wait(device);
}

sheaf_status sheaf_ferry_download(sheaf_ferry *ferry, const void *source, sheaf_box box, int64_t element_size,
                                  sheaf_ferry_receiver *receive, void *user)
{
    sheaf_device *device = ferry->device;
    const sheaf_cut parts = sheaf_box_cut(box, ferry->buffer_bytes / element_size);
    const void *arrived = NULL;
    /* Each turn sends for one part and hands over the one before. */
    for (int64_t turn = 0; turn <= parts.count; turn++) {
        const void *next = NULL;
        if (device)
            SHEAF_CHECK(device->ops->wait(device));
        if (turn < parts.count) {
            const sheaf_box part = sheaf_cut_part(&parts, turn);
            next = (const char *)source + sheaf_box_offset(part, box) * element_size;
            if (device) {
                SHEAF_CHECK(
                    device->ops->copy(device, ferry->buffers[turn % 2], next, sheaf_box_elements(part) * element_size));
                next = ferry->buffers[turn % 2];
            }
        }
        if (arrived)
            SHEAF_CHECK(receive(user, sheaf_cut_part(&parts, turn - 1), arrived));
        arrived = next;
    }
    return SHEAF_OK;
}
