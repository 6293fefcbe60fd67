/* Every projection kernel that this machine has, against the definitions. */
#include "tests/projection_trial.h"
#include "tests/unit.h"

enum { MOST_VIEWS = 300 };

typedef struct {
    int rows, columns, bins, views, slices;
    double first_angle, step; /* degrees */
    double voxel_y, voxel_x, offset_y, offset_x, center_shift;
} example;

static sheaf_device *device;

static void check(sheaf_projection projection)
{
    static const double tolerances[] = {[SHEAF_HALF] = 6e-4, [SHEAF_SPLIT] = 5e-4, [SHEAF_FULL] = 2e-5};
    projection_trial trial;
    double error = 0;
    assert_ok(projection_trial_begin(&trial, device, &projection));
    for (int repeat = 0; repeat < 2; repeat++) /* the second finds the first one's memory */
        assert_ok(projection_trial_run(&trial));
    assert_ok(projection_trial_error(&trial, 1500, &error));
    if (!(error < tolerances[device->kind == SHEAF_CPU ? SHEAF_FULL : projection.precision]))
        fail_msg("%s on %s, footprint %d, precision %d: error %g", projection.forward ? "forward" : "back",
                 sheaf_projector_name(trial.projector), projection.footprint, projection.precision, error);
    projection_trial_end(&trial);
}

static void matches_definition(void **state)
{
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
                                     .bin_size = 1,
                                     .center = (given->bins - 1) / 2.0 + given->center_shift,
                                     .views = given->views,
                                     .angles = angles};
    for (int precision = device->kind == SHEAF_CPU ? SHEAF_FULL : SHEAF_HALF; precision <= SHEAF_FULL; precision++) {
        check((sheaf_projection){geometry, true, SHEAF_JOSEPH, precision, given->slices});
        check((sheaf_projection){geometry, false, SHEAF_JOSEPH, precision, given->slices});
        check((sheaf_projection){geometry, false, SHEAF_INTERPOLATING, precision, given->slices});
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
        EXAMPLE("huge voxels", 5, 6, 200, 30, 2, 0, 6, 23, 23),
        EXAMPLE("oblong voxels", 60, 45, 90, 150, 4, 0, 2.4, 0.8, 1.3, -2, 3),
        EXAMPLE("a volume that is mostly unseen", 40, 40, 30, 180, 2, 0, 2, 1, 1, 0, 300),
        EXAMPLE("a long thin volume", 3, 3000, 3001, 16, 2, 0, 0.02, 1, 1),
    };
    if (sheaf_device_open(sheaf_card_count() ? SHEAF_CUDA : SHEAF_CPU, 0, 2, &device) != SHEAF_OK)
        return 1;
    const int failures = cmocka_run_group_tests(tests, NULL, NULL);
    sheaf_device_close(device);
    return failures;
}
