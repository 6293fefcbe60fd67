/* What a cone-beam kernel gives to cone.c. */
#pragma once

#include "kernels/tomo/cone_rays.h"

/* The largest weight that the float16 kernel has room for. */
enum { SHEAF_CONE_HEADROOM = 256 };

typedef struct {
    const char *name;
    int together; /* the most volumes in a task */
    int64_t (*work_bytes)(const sheaf_cone_projection *projection);
    /* These two leave the steep rays out. */
    sheaf_status (*forward)(sheaf_device *device, const sheaf_cone_task *task);
    sheaf_status (*back)(sheaf_device *device, const sheaf_cone_task *task);
    sheaf_status (*add_steep)(sheaf_device *device, const sheaf_cone_task *task, bool forward); /* for one volume */
} sheaf_cone_kernel;

extern const sheaf_cone_kernel sheaf_cpu_cone, sheaf_cuda_cone, sheaf_cuda_half_cone;
