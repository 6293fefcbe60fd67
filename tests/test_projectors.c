/* Every projection kernel that this machine has, against the definitions. */
#include "tests/projection_trial.h"
#include "tests/unit.h"

#include <stdlib.h>

enum { MOST_VIEWS = 300 };

typedef struct {
    int rows, columns, bins, views, members;
    double first_angle, step; /* degrees */
    double voxel_y, voxel_x, offset_y, offset_x, center_shift;
    double source, detector;
    sheaf_heights heights;
} example;

static sheaf_device *device;

/* A card takes a cone's views in groups, which start from a call's first. That must not change a bit. */
static void check_without_first_view(const projection_trial *trial)
{
    const sheaf_geometry *geometry = &trial->projection.flat.geometry;
    const sheaf_heights *heights = &trial->projection.heights;
    const int64_t frame = (int64_t)heights->rows * geometry->bins, bytes = 4 * trial->output_count;
    const sheaf_cone_part part = {{3, {0}, {heights->slices, geometry->rows, geometry->columns}},
                                  {3, {1}, {geometry->views - 1, heights->rows, geometry->bins}},
                                  trial->projection.flat.capacity,
                                  geometry->views * frame};
    float *before = NULL, *after = NULL;
    assert_ok(SHEAF_NEW(&before, trial->output_count));
    assert_ok(SHEAF_NEW(&after, trial->output_count));
    assert_ok(device->ops->copy(device, before, trial->output, bytes));
    assert_ok(sheaf_cone_apply(trial->cone, &part, trial->input, trial->output + frame));
    assert_ok(device->ops->copy(device, after, trial->output, bytes));
    assert_ok(device->ops->wait(device));
    assert_memory_equal(before, after, bytes);
    free(before);
    free(after);
}

/* Memory decides how thick a slab is, and so which rows it is given. That must not change a bit either. */
static void check_top_slab(const projection_trial *trial)
{
    const sheaf_geometry *geometry = &trial->projection.flat.geometry;
    const sheaf_heights *heights = &trial->projection.heights;
    const sheaf_range slices = {heights->slices - heights->slices / 3 - 1, heights->slices / 3 + 1};
    int64_t first_row = heights->rows - 1;
    for (int view = 0; view < geometry->views; view++)
        first_row = sheaf_min(first_row, sheaf_cone_rows_met(&trial->projection, view, slices).first);
    const sheaf_cone_part part = {{3, {slices.first}, {slices.count, geometry->rows, geometry->columns}},
                                  {3, {0, first_row}, {geometry->views, heights->rows - first_row, geometry->bins}},
                                  1};
    const int64_t count = sheaf_box_elements(part.volume), frame = (heights->rows - first_row) * geometry->bins;
    float *rows = NULL, *before = NULL, *after = NULL;
    assert_ok(SHEAF_DEVICE_NEW(device, &rows, geometry->views * frame));
    assert_ok(SHEAF_NEW(&before, count));
    assert_ok(SHEAF_NEW(&after, count));
    for (int64_t view = 0; view < geometry->views; view++)
        assert_ok(device->ops->copy(device, rows + view * frame,
                                    trial->input + (view * heights->rows + first_row) * geometry->bins, 4 * frame));
    assert_ok(device->ops->copy(device, before, trial->output + slices.first * geometry->rows * geometry->columns,
                                4 * count));
    assert_ok(sheaf_cone_apply(trial->cone, &part, rows, trial->output));
    assert_ok(sheaf_device_copy_now(device, after, trial->output, 4 * count));
    assert_memory_equal(before, after, 4 * count);
    device->ops->release(rows);
    free(before);
    free(after);
}

static void check(sheaf_cone_projection projection, bool forward, sheaf_footprint footprint)
{
    static const double tolerances[] = {[SHEAF_HALF] = 6e-4, [SHEAF_SPLIT] = 5e-4, [SHEAF_FULL] = 2e-5};
    projection_trial trial;
    double error = 0;
    projection.flat.forward = forward;
    projection.flat.footprint = footprint;
    assert_ok(projection_trial_begin(&trial, device, &projection));
    for (int repeat = 0; repeat < 2; repeat++) /* the second finds the first one's memory */
        assert_ok(projection_trial_run(&trial));
    assert_ok(projection_trial_error(&trial, 500, &error));
    if (!(error < tolerances[projection.flat.precision]))
        fail_msg("%s on %s, footprint %d, precision %d, batch %d: error %g", forward ? "forward" : "back", trial.kernel,
                 footprint, projection.flat.precision, projection.flat.batch, error);
    if (trial.cone && forward)
        check_without_first_view(&trial);
    if (trial.cone && !forward && projection.flat.precision == SHEAF_FULL)
        check_top_slab(&trial);
    projection_trial_end(&trial);
}

static void matches_definition(void **state)
{
    /* The batch chooses the kernel. */
    static const struct {
        int batch;
        sheaf_precision precision;
    } kernels[] = {{1, SHEAF_FULL},   {64, SHEAF_FULL}, {64, SHEAF_HALF},
                   {64, SHEAF_SPLIT}, {4, SHEAF_FULL},  {16, SHEAF_FULL}};
    const example *given = *state;
    double angles[MOST_VIEWS];
    for (int view = 0; view < given->views; view++)
        angles[view] = given->first_angle + view * given->step;
    const sheaf_geometry geometry = {.rows = given->rows,
                                     .columns = given->columns,
                                     .voxel_y = given->voxel_y,
                                     .voxel_x = given->voxel_x,
                                     .offset_y = given->offset_y,
                                     .offset_x = given->offset_x,
                                     .y_up = given->offset_y > 0,
                                     .bins = given->bins,
                                     .bin_size = given->source ? 1 + given->detector / given->source : 1,
                                     .center = (given->bins - 1) / 2.0 + given->center_shift,
                                     .views = given->views,
                                     .angles = angles,
                                     .source_distance = given->source,
                                     .detector_distance = given->detector};
    const int distinct = device->kind == SHEAF_CPU ? 2 : given->heights.slices ? 3 : SHEAF_COUNT(kernels);
    for (int index = 0; index < distinct; index++) {
        const sheaf_cone_projection projection = {{geometry, .precision = kernels[index].precision,
                                                   .batch = kernels[index].batch, .capacity = given->members},
                                                  given->heights};
        check(projection, true, SHEAF_JOSEPH);
        for (sheaf_footprint footprint = SHEAF_JOSEPH; footprint <= SHEAF_FILTERED; footprint++)
            check(projection, false, footprint);
    }
}

#define EXAMPLE(name, ...)                                                                                             \
    {                                                                                                                  \
        name, matches_definition, NULL, NULL, &(example)                                                               \
        {                                                                                                              \
            __VA_ARGS__                                                                                                \
        }                                                                                                              \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        EXAMPLE("one of everything", 1, 1, 1, 1, 1, 30, 0, 1, 1),
        EXAMPLE("whole tiles", 64, 64, 64, 128, 64, 0, 180 / 128.0, 1, 1),
        EXAMPLE("one past every tile", 65, 33, 97, 257, 65, 0, 0.7, 1, 1),
        EXAMPLE("primes, off centre", 131, 67, 101, 293, 3, -400, 1.3, 1, 1, 7.3, -11.1, 9.75),
        EXAMPLE("shuffled views", 90, 90, 128, 200, 2, 0, 111.246, 1, 1),
        EXAMPLE("sparse views", 200, 200, 283, 7, 5, 0, 180 / 7.0, 1, 1),
        EXAMPLE("a narrow arc", 70, 70, 70, 40, 5, 44, 0.05, 1, 1),
        EXAMPLE("one view, repeated", 40, 50, 60, 20, 2, 90, 0, 1, 1),
        EXAMPLE("small voxels", 100, 100, 80, 120, 17, 0, 1.5, 0.7, 0.7),
        EXAMPLE("tiny voxels", 100, 90, 9, 30, 2, 0, 6, 0.05, 0.05),
        EXAMPLE("large voxels", 50, 50, 140, 120, 17, 0, 1.5, 2, 2),
        EXAMPLE("large voxels in many views", 40, 40, 120, 290, 17, 0, 0.62, 2, 2),
        EXAMPLE("a few views at uneven angles", 150, 130, 200, 11, 17, 3, 111.246, 1, 1),
        EXAMPLE("huge voxels", 5, 6, 200, 30, 2, 0, 6, 23, 23),
        EXAMPLE("oblong voxels", 60, 45, 90, 150, 4, 0, 2.4, 0.8, 1.3, -2, 3),
        EXAMPLE("a volume that is mostly unseen", 40, 40, 30, 180, 2, 0, 2, 1, 1, 0, 300),
        EXAMPLE("a long thin volume", 3, 3000, 3001, 16, 2, 0, 0.02, 1, 1),
        EXAMPLE("a fan", 65, 97, 131, 257, 65, 0, 1.4, 1, 1, .source = 150, 100),
        EXAMPLE("a wide fan", 128, 128, 128, 128, 3, 0, 360 / 128.0, 1, 1, .source = 128, 128),
        EXAMPLE("a fan, off centre", 70, 50, 150, 200, 2, -33, 111.246, 1.3, 0.7, 9, -4, -30.5, 200, 0),
        EXAMPLE("a source that grazes a corner", 40, 40, 300, 90, 2, 0, 4, 1, 1, .source = 32, 10),
        EXAMPLE("a source near a corner", 64, 70, 200, 100, 1, 0, 3.6, 1, 1, .source = 62, 10),
        EXAMPLE("a distant source", 50, 50, 71, 100, 2, 0, 1.8, 1, 1, .source = 1e7, 100),
        EXAMPLE("a cone of one", 1, 1, 1, 1, 1, 30, 0, 1, 1, .source = 9, 9, {1, 1, 0, 1, 2}),
        EXAMPLE("a cone", 33, 49, 70, 67, 5, 0, 5.3, 1, 1, .source = 100, 100, {65, 1, 0, 131, 2, 65}),
        EXAMPLE("a tall cone", 9, 8, 17, 8, 1, 0, 45, 1, 1, .source = 600, 0, {300, 1, 0, 290, 1, 140.3}),
        EXAMPLE("a very tall cone", 20, 20, 30, 3, 1, 7, 50, 1, 1, .source = 9e4, 0, {6000, 1.1, 0, 6601, 1, 3300}),
        EXAMPLE("a helix, off centre", 30, 21, 45, 70, 2, -200, 13, 0.8, 1.3, 3, -2, 4.25, 80, 40,
                {50, 0.9, 5, 12, 1.7, 4.4, -8, 14}),
        EXAMPLE("steep rays", 20, 20, 40, 12, 2, 5, 30, 1, 1, .source = 25, 25, {70, 0.4, 0, 41, 2, 20}),
        EXAMPLE("a cone of large voxels", 18, 18, 100, 20, 2, 0, 18, 4, 4, .source = 200, 0, {20, 3, 0, 90, 1, 44.5}),
        EXAMPLE("a cone of small voxels", 40, 40, 19, 20, 2, 0, 18, 0.3, 0.3, .source = 50, 50, {40, 0.3, 0, 17, 2, 8}),
        EXAMPLE("a cone of close views", 70, 61, 93, 23, 5, 33, 1.1, 1, 1, .source = 150, 150, {83, 1, 0, 133, 2, 66}),
        EXAMPLE("a cone of views far apart", 150, 140, 24, 9, 2, 0, 17, 1, 1, .source = 400, 0, {20, 1, 0, 25, 1, 12}),
        EXAMPLE("a cone of thin slices", 40, 40, 50, 6, 2, 43, 1, 1, 1, .source = 100, 0, {200, 0.6, 0, 130, 1, 64.5}),
        EXAMPLE("a cone of thick slices", 40, 40, 90, 19, 2, 0, 21, 1, 1, .source = 100, 0, {70, 1.4, 0, 150, 1, 74}),
        EXAMPLE("a long thin cone", 1100, 5, 11, 6, 2, -0.1, 0.05, 1, 1, .source = 900, 0, {9, 1, 0, 13, 1, 6}),
    };
    if (sheaf_device_open(sheaf_card_count() ? SHEAF_CUDA : SHEAF_CPU, 0, 2, &device) != SHEAF_OK)
        return 1;
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    sheaf_device_close(device);
    return failures;
}
