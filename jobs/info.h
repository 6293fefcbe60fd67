/* sheaf info */
#pragma once

#include "src/log.h"
#include "src/options.h"

typedef struct {
    const char *reference;
} sheaf_info_settings;

extern const sheaf_option sheaf_info_options[];

/* Describes `source`, or with NULL the build and the devices. It needs no MPI. */
sheaf_status sheaf_info(const char *source, const sheaf_info_settings *settings, const sheaf_log *log);
