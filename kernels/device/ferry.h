/* Carries data between a card and pageable memory or a file, through two small pinned buffers and a stream of its
 * own: one buffer is on the bus while the host works on the other. Pinning whole pieces would take longer than
 * copying them. For the CPU it has nothing to carry, and writes straight from the source. */
#pragma once

#include "kernels/device/device.h"
#include "src/box.h"

typedef struct {
    sheaf_device *device, *host;
    void *buffers[2];
    int64_t buffer_bytes;
} sheaf_ferry;

/* The host memory of a ferry for loads of at most `largest` bytes. */
int64_t sheaf_ferry_bytes(int64_t largest);

/* Call it on the thread that will use the ferry. */
sheaf_status sheaf_ferry_open(sheaf_ferry *ferry, const sheaf_device *like, int64_t largest);
void sheaf_ferry_close(sheaf_ferry *ferry);

/* Takes the values of a part of a box, in host memory. */
typedef sheaf_status sheaf_ferry_receiver(void *user, sheaf_box part, const void *values);

/* Both have finished when they return. */
sheaf_status sheaf_ferry_upload(sheaf_ferry *ferry, void *target, const void *source, int64_t bytes);
sheaf_status sheaf_ferry_download(sheaf_ferry *ferry, const void *source, sheaf_box box, int64_t element_size,
                                  sheaf_ferry_receiver *receive, void *user);
