#include "src/h5.h"

#include <pthread.h>

/* One per process, as HDF5's own state is. */
static struct {
    pthread_mutex_t mutex;
    pthread_cond_t moved;
    unsigned long taken, serving;
    H5E_auto2_t printer;
    void *printer_data;
} queue = {.mutex = PTHREAD_MUTEX_INITIALIZER, .moved = PTHREAD_COND_INITIALIZER};

void sheaf_h5_enter(void)
{
    pthread_mutex_lock(&queue.mutex);
    const unsigned long ticket = queue.taken++;
    while (queue.serving != ticket)
        pthread_cond_wait(&queue.moved, &queue.mutex);
    pthread_mutex_unlock(&queue.mutex);
    H5Eget_auto2(H5E_DEFAULT, &queue.printer, &queue.printer_data);
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
}

void sheaf_h5_leave(void)
{
    H5Eset_auto2(H5E_DEFAULT, queue.printer, queue.printer_data);
    pthread_mutex_lock(&queue.mutex);
    queue.serving++;
    pthread_cond_broadcast(&queue.moved);
    pthread_mutex_unlock(&queue.mutex);
}

static herr_t add_innermost(unsigned depth, const H5E_error2_t *error, void *unused)
{
    (void)unused;
    if (depth > 0 || !error->desc)
        return 0;
    /* A failed system call comes with a page of particulars, of which people want the one in these quotes. */
    static const char lead[] = "error message = '";
    const char *quoted = strstr(error->desc, lead), *cause = quoted ? quoted + strlen(lead) : error->desc;
    sheaf_set_message("%s: %.*s", sheaf_message(), (int)strcspn(cause, quoted ? "'" : "\n"), cause);
    return 0;
}

void sheaf_h5_explain(void)
{
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, add_innermost, NULL);
}

void sheaf_h5_close(hid_t id)
{
    if (id < 0)
        return;
    const hid_t errors = H5Eget_current_stack(); /* any call would clear them before they are explained */
    H5Idec_ref(id);
    H5Eset_current_stack(errors);
}

hid_t sheaf_h5_type(sheaf_type type)
{
    const hid_t native[SHEAF_TYPE_COUNT] = {
        [SHEAF_FLOAT32] = H5T_NATIVE_FLOAT, [SHEAF_FLOAT16] = H5T_NATIVE_FLOAT, [SHEAF_FLOAT64] = H5T_NATIVE_DOUBLE,
        [SHEAF_UINT8] = H5T_NATIVE_UINT8,   [SHEAF_UINT16] = H5T_NATIVE_UINT16, [SHEAF_UINT32] = H5T_NATIVE_UINT32,
        [SHEAF_UINT64] = H5T_NATIVE_UINT64, [SHEAF_INT8] = H5T_NATIVE_INT8,     [SHEAF_INT16] = H5T_NATIVE_INT16,
        [SHEAF_INT32] = H5T_NATIVE_INT32,   [SHEAF_INT64] = H5T_NATIVE_INT64,
    };
    const hid_t id = H5Tcopy(native[type]);
    if (type == SHEAF_FLOAT16) { /* HDF5 before 1.14.4 has no name for it; this is how h5py spells it */
        H5Tset_fields(id, 15, 10, 5, 0, 10);
        H5Tset_size(id, 2);
        H5Tset_ebias(id, 15);
    }
    return id;
}

hid_t sheaf_h5_space(sheaf_shape shape)
{
    hsize_t sizes[SHEAF_MAX_RANK];
    for (int axis = 0; axis < shape.rank; axis++)
        sizes[axis] = (hsize_t)shape.size[axis];
    return shape.rank ? H5Screate_simple(shape.rank, sizes, NULL) : H5Screate(H5S_SCALAR);
}

static void select_part(hid_t space, sheaf_box part, const int64_t *origin)
{
    hsize_t first[SHEAF_MAX_RANK], count[SHEAF_MAX_RANK];
    for (int axis = 0; axis < part.rank; axis++) {
        first[axis] = (hsize_t)(part.first[axis] - origin[axis]);
        count[axis] = (hsize_t)part.count[axis];
    }
    if (part.rank)
        H5Sselect_hyperslab(space, H5S_SELECT_SET, first, NULL, count, NULL);
}

herr_t sheaf_h5_transfer(hid_t dataset, hid_t type, sheaf_box part, void *memory, sheaf_box memory_box, bool writing)
{
    sheaf_shape memory_shape = {.rank = memory_box.rank};
    memcpy(memory_shape.size, memory_box.count, sizeof memory_shape.size);
    const hid_t in_file = H5Dget_space(dataset), in_memory = sheaf_h5_space(memory_shape);
    select_part(in_file, part, (const int64_t[SHEAF_MAX_RANK]){0});
    select_part(in_memory, part, memory_box.first);
    const herr_t result = writing ? H5Dwrite(dataset, type, in_memory, in_file, H5P_DEFAULT, memory)
                                  : H5Dread(dataset, type, in_memory, in_file, H5P_DEFAULT, memory);
    sheaf_h5_close(in_file);
    sheaf_h5_close(in_memory);
    return result;
}
