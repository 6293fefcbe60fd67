#include "src/h5_dataset.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* HDF5 1.10 walks the whole index to find a chunk's address, so beyond this many it reads them sooner itself. */
enum { MOST_ADDRESSED_CHUNKS = 8192 };

static sheaf_status explain_absence(const sheaf_h5_file *file, const char *path)
{
    char link[2 * PATH_MAX] = "";
    const char *target_file = NULL, *target_path = NULL;
    H5L_info_t facts;
    if (H5Lget_info(file->id, path, &facts, H5P_DEFAULT) >= 0 && facts.type == H5L_TYPE_EXTERNAL &&
        facts.u.val_size < sizeof link && H5Lget_val(file->id, path, link, sizeof link, H5P_DEFAULT) >= 0 &&
        H5Lunpack_elink_val(link, facts.u.val_size, NULL, &target_file, &target_path) >= 0)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s: %s is a link to %s:%s, which cannot be opened", file->name.text, path,
                          target_file, target_path);
    return sheaf_fail(SHEAF_BAD_INPUT, "%s has no dataset %s", file->name.text, path);
}

static sheaf_status find_shape(sheaf_dataset *dataset)
{
    hsize_t sizes[H5S_MAX_RANK];
    const hid_t space = H5Dget_space(dataset->access->id);
    const int rank = H5Sget_simple_extent_dims(space, sizes, NULL);
    const bool null = H5Sget_simple_extent_type(space) == H5S_NULL;
    sheaf_h5_close(space);
    if (rank < 0 || rank > SHEAF_MAX_RANK)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s has %d axes; at most %d can be read", dataset->name.text, rank,
                          SHEAF_MAX_RANK);
    double elements = !null;
    dataset->shape.rank = rank;
    for (int axis = 0; axis < rank; axis++) {
        dataset->shape.size[axis] = (int64_t)sizes[axis];
        elements *= (double)sizes[axis];
    }
    if (elements == 0 || elements > 0x1p56)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s holds %g values", dataset->name.text, elements);
    return SHEAF_OK;
}

/* `*native` is whether the file's bytes are those of memory. */
static sheaf_status find_type(sheaf_dataset *dataset, bool *native)
{
    const hid_t stored = H5Dget_type(dataset->access->id);
    const H5T_class_t class = H5Tget_class(stored);
    bool found = false;
    for (sheaf_type type = 0; type < SHEAF_TYPE_COUNT && !found; type++) {
        const hid_t candidate = sheaf_h5_type(type);
        found = class == H5Tget_class(candidate) && H5Tget_size(stored) == H5Tget_size(candidate) &&
                (class == H5T_FLOAT || H5Tget_sign(stored) == H5Tget_sign(candidate));
        *native = H5Tequal(stored, candidate) > 0;
        dataset->type = type;
        sheaf_h5_close(candidate);
    }
    sheaf_h5_close(stored);
    if (!found)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s holds %s; integers or real numbers of up to 64 bits are wanted",
                          dataset->name.text,
                          class == H5T_STRING     ? "text"
                          : class == H5T_COMPOUND ? "records or complex numbers"
                                                  : "values of another kind");
    return SHEAF_OK;
}

static sheaf_status check_filters(const char *name, hid_t creation)
{
    for (int index = 0; index < H5Pget_nfilters(creation); index++) {
        char title[64] = "";
        const H5Z_filter_t filter =
            H5Pget_filter2(creation, (unsigned)index, NULL, NULL, NULL, sizeof title, title, NULL);
        if (H5Zfilter_avail(filter) <= 0)
            return sheaf_fail(SHEAF_BAD_INPUT,
                              "%s is compressed with HDF5 filter %d (%s), which is not installed; name the folder of "
                              "its plugin in HDF5_PLUGIN_PATH",
                              name, filter, title);
    }
    return SHEAF_OK;
}

/* Looks where HDF5 will: it reads a source that it cannot find as zeros, with no error. Returns the source's creation
 * properties, or a negative number. */
static hid_t open_source(const sheaf_dataset *dataset, const char *name, const char *path, sheaf_path *found)
{
    const sheaf_path folder = sheaf_path_folder(dataset->file.text);
    const char *prefix = getenv("HDF5_VDS_PREFIX");
    const char *relative = name[0] == '/' ? sheaf_path_base(name) : name;
    const char *const folders[] = {NULL, prefix ? prefix : folder.text, folder.text, "."};
    const bool itself = strcmp(name, ".") == 0;
    hid_t creation = H5I_INVALID_HID;
    for (int index = 0; index < SHEAF_COUNT(folders) && creation < 0; index++) {
        if (folders[index])
            sheaf_path_format(found, "%s/%s", folders[index], relative);
        else
            sheaf_path_format(found, "%s", itself ? dataset->file.text : name);
        const hid_t own = H5Iget_file_id(dataset->access->id), properties = H5Fget_access_plist(own);
        const hid_t file = itself ? H5Freopen(own) : H5Fopen(found->text, H5F_ACC_RDONLY, properties);
        const hid_t source = H5Dopen2(file, path, H5P_DEFAULT);
        creation = H5Dget_create_plist(source);
        sheaf_h5_close(source);
        sheaf_h5_close(file);
        sheaf_h5_close(properties);
        sheaf_h5_close(own);
    }
    return creation;
}

static sheaf_status find_sources(sheaf_dataset *dataset, hid_t creation)
{
    size_t count = 0;
    H5Pget_virtual_count(creation, &count);
    SHEAF_CHECK(SHEAF_NEW(&dataset->sources, count));
    for (size_t index = 0; index < count; index++) {
        sheaf_path name = {""}, path = {""}, found = {""};
        H5Pget_virtual_filename(creation, index, name.text, sizeof name);
        H5Pget_virtual_dsetname(creation, index, path.text, sizeof path);
        if (strchr(name.text, '%') || strchr(path.text, '%')) /* a pattern */
            continue;
        const hid_t source = open_source(dataset, name.text, path.text, &found);
        if (source < 0)
            return sheaf_fail(SHEAF_BAD_INPUT, "%s takes its values from %s:%s, which cannot be opened",
                              dataset->name.text, name.text, path.text);
        const sheaf_status status = check_filters(found.text, source);
        sheaf_h5_close(source);
        SHEAF_CHECK(status);
        if (!(dataset->sources[dataset->source_count++] = strdup(found.text)))
            return sheaf_fail(SHEAF_FAILED, "out of host memory");
    }
    return SHEAF_OK;
}

/* Whether the last of a dataset's filters is one that we decode ourselves. */
static bool find_codec(hid_t creation, int filters, sheaf_codec *codec)
{
    enum { LZ4_FILTER = 32004, BITSHUFFLE_FILTER = 32008, WITH_LZ4 = 2 };
    unsigned settings[5] = {0};
    size_t count = SHEAF_COUNT(settings);
    const H5Z_filter_t filter = H5Pget_filter2(creation, (unsigned)filters - 1, NULL, &count, settings, 0, NULL, NULL);
    *codec = filter == LZ4_FILTER ? SHEAF_LZ4 : filter == BITSHUFFLE_FILTER ? SHEAF_BITSHUFFLE_LZ4 : SHEAF_GZIP;
    return filter == H5Z_FILTER_DEFLATE || filter == LZ4_FILTER ||
           (filter == BITSHUFFLE_FILTER && settings[4] == WITH_LZ4);
}

static sheaf_status inspect_chunks(sheaf_dataset *dataset, hid_t creation, bool native)
{
    struct sheaf_dataset_access *access = dataset->access;
    hsize_t sizes[SHEAF_MAX_RANK];
    dataset->chunk.rank = H5Pget_chunk(creation, SHEAF_MAX_RANK, sizes);
    for (int axis = 0; axis < dataset->chunk.rank; axis++)
        dataset->chunk.size[axis] = (int64_t)sizes[axis];
    const int filters = H5Pget_nfilters(creation);
    access->shuffled =
        filters > 1 && H5Pget_filter2(creation, 0, NULL, NULL, NULL, 0, NULL, NULL) == H5Z_FILTER_SHUFFLE;
    const bool coded = native && filters == 1 + access->shuffled && find_codec(creation, filters, &access->codec);
    if (!coded)
        SHEAF_CHECK(check_filters(dataset->name.text, creation));
    const hid_t space = H5Dget_space(access->id);
    hsize_t written = 0;
    if (H5Dget_num_chunks(access->id, space, &written) >= 0)
        dataset->unwritten_chunks = sheaf_dataset_chunks(dataset) - (int64_t)written;
    sheaf_h5_close(space);
    dataset->compressed = filters > 0;
    if (coded)
        access->storage = SHEAF_CODED_CHUNKS;
    else if (filters == 0 && sheaf_dataset_chunks(dataset) <= MOST_ADDRESSED_CHUNKS)
        access->storage = SHEAF_PLAIN_CHUNKS;
    return SHEAF_OK;
}

/* Versions of HDF5 differ on whether a chunk's address counts the user block. */
static bool has_user_block(hid_t dataset)
{
    hsize_t size = 0;
    const hid_t file = H5Iget_file_id(dataset), creation = H5Fget_create_plist(file);
    H5Pget_userblock(creation, &size);
    sheaf_h5_close(creation);
    sheaf_h5_close(file);
    return size > 0;
}

static sheaf_status inspect(sheaf_dataset *dataset)
{
    sheaf_status status = SHEAF_OK;
    struct sheaf_dataset_access *access = dataset->access;
    const hid_t creation = H5Dget_create_plist(access->id);
    const H5D_layout_t layout = H5Pget_layout(creation);
    bool native = false;
    H5Fget_name(access->id, dataset->file.text, sizeof dataset->file);
    SHEAF_TRY(find_shape(dataset));
    SHEAF_TRY(find_type(dataset, &native));
    if (layout == H5D_VIRTUAL)
        SHEAF_TRY(find_sources(dataset, creation));
    else if (layout == H5D_CHUNKED)
        SHEAF_TRY(inspect_chunks(dataset, creation, native));
    else if (layout == H5D_CONTIGUOUS && H5Dget_storage_size(access->id) > 0 && H5Pget_external_count(creation) == 0)
        access->storage = SHEAF_CONTIGUOUS;
    if (!native || (access->storage == SHEAF_PLAIN_CHUNKS && has_user_block(access->id)))
        access->storage = SHEAF_THROUGH_HDF5;
    SHEAF_TRY(SHEAF_NEW(&access->addresses, access->storage == SHEAF_PLAIN_CHUNKS ? sheaf_dataset_chunks(dataset) : 1));
    if (access->storage == SHEAF_CONTIGUOUS)
        access->addresses[0] = (int64_t)H5Dget_offset(access->id);
done:
    sheaf_h5_close(creation);
    return status;
}

int64_t sheaf_dataset_chunks(const sheaf_dataset *dataset)
{
    int64_t count = 1;
    for (int axis = 0; axis < dataset->chunk.rank; axis++)
        count *= sheaf_ceil_div(dataset->shape.size[axis], dataset->chunk.size[axis]);
    return count;
}

sheaf_status sheaf_dataset_stamp(const sheaf_dataset *dataset, int64_t *bytes, int64_t *changed_ns)
{
    struct stat facts;
    if (fstat(dataset->access->descriptor, &facts) != 0)
        return sheaf_fail_errno(SHEAF_FAILED, dataset->file.text, "read the file");
    *bytes = facts.st_size;
    *changed_ns = facts.st_mtim.tv_sec * 1000000000 + facts.st_mtim.tv_nsec;
    return SHEAF_OK;
}

static void release(sheaf_dataset *dataset)
{
    if (!dataset->access)
        return;
    sheaf_h5_enter();
    sheaf_h5_close(dataset->access->id);
    sheaf_h5_leave();
    if (dataset->access->descriptor >= 0)
        close(dataset->access->descriptor);
    free(dataset->access->addresses);
    free(dataset->access);
}

static const sheaf_dataset_format format = {sheaf_h5_dataset_read, sheaf_h5_dataset_read_bytes, release};

sheaf_status sheaf_dataset_open(const sheaf_h5_file *file, const char *path, sheaf_dataset **result)
{
    SHEAF_CHECK(SHEAF_NEW(result, 1));
    sheaf_dataset *dataset = *result;
    dataset->format = &format;
    SHEAF_CHECK(SHEAF_NEW(&dataset->access, 1));
    struct sheaf_dataset_access *access = dataset->access;
    access->id = access->descriptor = -1;
    SHEAF_CHECK(sheaf_path_format(&dataset->name, "%s:%s", file->name.text, path));
    dataset->path = dataset->name.text + strlen(file->name.text) + 1;

    sheaf_h5_enter();
    access->id = H5Dopen2(file->id, path, H5P_DEFAULT);
    const sheaf_status status = access->id < 0 ? explain_absence(file, path) : inspect(dataset);
    sheaf_h5_leave();
    if (access->id < 0)
        sheaf_h5_file_hint(file);
    SHEAF_CHECK(status);
    access->descriptor = open(dataset->file.text, O_RDONLY | O_CLOEXEC);
    if (access->descriptor < 0)
        return sheaf_fail_errno(SHEAF_BAD_INPUT, dataset->file.text, "open the file");
    return sheaf_dataset_stamp(dataset, &dataset->file_bytes, &dataset->file_changed_ns);
}
