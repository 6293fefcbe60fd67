/* What every caller of the HDF5 library needs. Only src/ and mpi/ include this. */
#pragma once

#include "src/box.h"
#include "src/element.h"
#include "src/status.h"

#include <hdf5.h>

/* HDF5 is not thread-safe, so every call into it stands between these. Threads get in in the order they came, which
 * keeps a busy writer from starving the readers. HDF5 prints nothing meanwhile. They do not nest. */
void sheaf_h5_enter(void);
void sheaf_h5_leave(void);

/* The rest are for use between them. */

/* Adds the cause of the last HDF5 error to the present message. */
void sheaf_h5_explain(void);
#define sheaf_h5_fail(status, ...) (sheaf_set_message(__VA_ARGS__), sheaf_h5_explain(), (status))

/* Closes an identifier of any kind; a negative one is let be. */
void sheaf_h5_close(hid_t id);

/* A new identifier for the type as memory holds it. */
hid_t sheaf_h5_type(sheaf_type type);
hid_t sheaf_h5_space(sheaf_shape shape);

/* Moves `part` of a dataset to or from `memory`, a dense array of `memory_box`. Negative on failure. */
herr_t sheaf_h5_transfer(hid_t dataset, hid_t type, sheaf_box part, void *memory, sheaf_box memory_box, bool writing);
