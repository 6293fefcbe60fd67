/* NeXus keeps projections, flats and darks in one dataset, with a key for each frame. */
#pragma once

#include "jobs/tomo/stack.h"

typedef enum { TOMO_PROJECTION, TOMO_FLAT, TOMO_DARK, TOMO_IGNORED, TOMO_FRAME_KINDS } tomo_frame_kind;

typedef struct {
    sheaf_path frames, keys, angles; /* sources; the last two may be empty */
    uint8_t *kinds;                  /* [frame], or NULL without keys; for the caller to free */
    int64_t count;
} tomo_nexus;

/* Looks in a bare file for its NXtomo entry, or else for frames with an image_key beside them. Any other input is its
 * own source of frames. `keys` may be NULL. */
sheaf_status tomo_nexus_find(tomo_nexus *nexus, sheaf_job *job, const char *input, const char *keys);

bool tomo_nexus_has(const tomo_nexus *nexus, tomo_frame_kind kind);

/* Narrows a stack of all the frames to those of one kind, if there are keys. */
sheaf_status tomo_nexus_select(const tomo_nexus *nexus, tomo_frame_kind kind, tomo_stack *stack);
