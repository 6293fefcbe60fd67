#include "jobs/register/parcel.h"

#include <stdlib.h>

enum { ALIGNMENT = 256, STRETCH = 8192 };

static bool is_mask(int role)
{
    return role == REGISTER_FIXED_MASK || role == REGISTER_MOVING_MASK;
}

static bool has_dice(const register_pair *pair)
{
    return pair->images[REGISTER_FIXED_LABELS] && pair->images[REGISTER_MOVING_LABELS];
}

register_offsets register_offsets_of(const register_pair *pair)
{
    register_offsets offsets = {.labels = ALIGNMENT};
    _Static_assert(sizeof(register_parcel) <= ALIGNMENT, "the images would start inside the parcel");
    for (int side = 0; side < 2; side++)
        for (int role = side; role < REGISTER_IMAGES; role += 2) {
            const int64_t voxels = pair->images[role] ? sheaf_lattice_voxels(&pair->images[role]->lattice) : 0;
            offsets.images[role] = offsets.labels;
            offsets.labels += sheaf_round_up(voxels * (is_mask(role) ? 1 : 4), ALIGNMENT);
        }
    offsets.end = offsets.labels + (has_dice(pair) ? (int64_t)sizeof(int32_t[2][REGISTER_MOST_LABELS]) : 0);
    return offsets;
}

bool register_share_fixed(const register_pair *pair, const register_pair *other)
{
    for (int role = REGISTER_FIXED; other && role < REGISTER_IMAGES; role += 2)
        if (pair->images[role] != other->images[role])
            return false;
    return other;
}

sheaf_scan register_scan_of(const register_pair *pair, const char *parcel, int side)
{
    const register_offsets offsets = register_offsets_of(pair);
    const int mask = REGISTER_FIXED_MASK + side;
    return (sheaf_scan){pair->images[side]->lattice, (const float *)(parcel + offsets.images[side]),
                        pair->images[mask] ? (const uint8_t *)parcel + offsets.images[mask] : NULL};
}

static sheaf_status read_mask(const register_image *image, uint8_t *mask)
{
    sheaf_status status = SHEAF_OK;
    const int64_t voxels = sheaf_lattice_voxels(&image->lattice);
    sheaf_nifti_reader reader = {image->file, &image->header};
    float values[STRETCH];
    for (int64_t first = 0; first < voxels && status == SHEAF_OK; first += STRETCH) {
        const sheaf_range run = {first, sheaf_min(STRETCH, voxels - first)};
        status = sheaf_nifti_take_as(&reader, run, SHEAF_FLOAT32, values);
        for (int64_t index = 0; index < run.count && status == SHEAF_OK; index++)
            mask[first + index] = fabsf(values[index]) > 0;
    }
    sheaf_nifti_close(&reader);
    return status;
}

static sheaf_status read_image(const register_pair *pair, int role, char *parcel)
{
    const register_image *image = pair->images[role];
    void *values = parcel + register_offsets_of(pair).images[role];
    return !image          ? SHEAF_OK
           : is_mask(role) ? read_mask(image, values)
                           : sheaf_nifti_load(image->file, &image->header,
                                              role <= REGISTER_MOVING ? SHEAF_FLOAT32 : SHEAF_INT32, values);
}

static sheaf_status survey(const register_cohort *cohort, const register_pair *pair, int side, int threads,
                           char *parcel)
{
    const sheaf_numbers *window = &cohort->options.windows[side];
    sheaf_scan scan = register_scan_of(pair, parcel, side);
    const sheaf_status status = sheaf_scan_survey(&scan, window->count ? window->values : NULL, threads);
    ((register_parcel *)parcel)->facts[side] = scan.facts;
    const char *mask = pair->files[REGISTER_FIXED_MASK + side];
    return status == SHEAF_BAD_INPUT
               ? sheaf_fail(status, mask ? "%s %s (%s)" : "%s %s", pair->files[side], sheaf_message(), mask)
               : status;
}

/* Where it is in a rising list, or would be. */
static int place_of(const int32_t *list, int count, int32_t label)
{
    int low = 0;
    while (low < count) {
        const int middle = (low + count) / 2;
        if (list[middle] < label)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static sheaf_status list_labels(const register_image *image, const int32_t *values, int32_t *list, int *count)
{
    for (int64_t index = 0, voxels = sheaf_lattice_voxels(&image->lattice); index < voxels; index++) {
        if (values[index] == 0 || (index > 0 && values[index] == values[index - 1]))
            continue;
        const int place = place_of(list, *count, values[index]);
        if (place < *count && list[place] == values[index])
            continue;
        if (*count == REGISTER_MOST_LABELS)
            return sheaf_fail(SHEAF_BAD_INPUT, "%s has more than %d labels", image->file, REGISTER_MOST_LABELS);
        memmove(list + place + 1, list + place, (size_t)((*count)++ - place) * sizeof *list);
        list[place] = values[index];
    }
    return SHEAF_OK;
}

static sheaf_status list_common_labels(const register_pair *pair, char *parcel)
{
    const register_offsets offsets = register_offsets_of(pair);
    int32_t(*lists)[REGISTER_MOST_LABELS] = (void *)(parcel + offsets.labels);
    int counts[2] = {0}, *common = &((register_parcel *)parcel)->label_count;
    for (int side = 0, role = REGISTER_FIXED_LABELS; side < 2; side++, role++)
        SHEAF_CHECK(list_labels(pair->images[role], (const int32_t *)(parcel + offsets.images[role]), lists[side],
                                &counts[side]));
    for (int index = 0; index < counts[0]; index++) {
        const int place = place_of(lists[1], counts[1], lists[0][index]);
        if (place < counts[1] && lists[1][place] == lists[0][index])
            lists[0][(*common)++] = lists[0][index];
    }
    return SHEAF_OK;
}

static sheaf_status read_images(const register_pair *pair, bool with_fixed, int threads, char *parcel)
{
    sheaf_outcome outcomes[REGISTER_IMAGES] = {0};
#pragma omp parallel for num_threads(sheaf_min(threads, REGISTER_IMAGES)) schedule(dynamic)
    for (int role = 0; role < REGISTER_IMAGES; role++)
        sheaf_outcome_keep(&outcomes[role], with_fixed || role % 2 ? read_image(pair, role, parcel) : SHEAF_OK);
    for (int role = 0; role < REGISTER_IMAGES; role++)
        SHEAF_CHECK(sheaf_outcome_raise(&outcomes[role]));
    return SHEAF_OK;
}

static sheaf_status keep_fixed(register_cohort *cohort, const register_pair *pair, const char *parcel, size_t bytes)
{
    cohort->kept.pair = NULL;
    free(cohort->kept.parcel);
    SHEAF_CHECK(SHEAF_NEW(&cohort->kept.parcel, bytes));
    memcpy(cohort->kept.parcel, parcel, bytes);
    cohort->kept.pair = pair;
    return SHEAF_OK;
}

sheaf_status register_load(void *state, const sheaf_worker *worker, const sheaf_part *part, void *input, int64_t *bytes)
{
    register_cohort *cohort = state;
    const register_pair *pair = &cohort->pairs[part->items.first];
    if (pair->fault)
        return sheaf_fail(SHEAF_BAD_INPUT, "%s", pair->fault);
    const register_offsets offsets = register_offsets_of(pair);
    const size_t fixed_bytes = (size_t)offsets.images[REGISTER_MOVING];
    const bool known = register_share_fixed(pair, cohort->kept.pair);
    const int threads = worker->device->threads;
    *bytes = offsets.end;
    *(register_parcel *)input = (register_parcel){0};
    if (known)
        memcpy(input, cohort->kept.parcel, fixed_bytes);
    SHEAF_CHECK(read_images(pair, !known, threads, input));
    SHEAF_CHECK(known ? SHEAF_OK : survey(cohort, pair, REGISTER_FIXED, threads, input));
    SHEAF_CHECK(known ? SHEAF_OK : keep_fixed(cohort, pair, input, fixed_bytes));
    SHEAF_CHECK(survey(cohort, pair, REGISTER_MOVING, threads, input));
    return has_dice(pair) ? list_common_labels(pair, input) : SHEAF_OK;
}
