/* A card's own kernels for volumes follow the same paths as the steps do on the CPU. */
#include "tests/lgcp_trial.h"
#include "tests/unit.h"

#include <omp.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    int box[3], studies; /* slowest axis first */
    const char *options;
    bool fused; /* on any card */
} volume;

static double uniform(uint64_t element)
{
    return sheaf_random_uniform(&(sheaf_random){1, element}).first;
}

/* The mask has holes, and of more than two planes its second is empty. */
static void write_inputs(const volume *given)
{
    const int *box = given->box, voxels = box[0] * box[1] * box[2];
    FILE *points = fopen("points.csv", "w"), *mask = fopen("mask.csv", "w"), *raster = fopen("raster.csv", "w");
    assert_true(points && mask && raster);
    fputs("study,publication,kind,odd,late,age,size,x,y,z\n", points);
    for (int point = 0; point < 2 * given->studies; point++) {
        const int study = point / 2;
        fprintf(points, "%d,%d,%c,%d,%d,%.4f,%.4f", study, study / 3, 'a' + study % 11 % 9, study % 2, study % 5 > 2,
                2 * uniform(study) - 1, uniform(1000 + study));
        for (int axis = 2; axis >= 0; axis--)
            fprintf(points, ",%.3f%s", (box[axis] - 1) * uniform(10000 + 3 * point + axis), axis ? "" : "\n");
    }
    fputs("x,y,z,inside\n", mask), fputs("x,y,z,height\n", raster);
    for (int voxel = 0; voxel < voxels; voxel++) {
        const int x = voxel % box[2], y = voxel / box[2] % box[1], z = voxel / box[2] / box[1];
        fprintf(mask, "%d,%d,%d,%d\n", x, y, z, voxel % 7 != 3 && (z != 1 || box[0] == 2));
        fprintf(raster, "%d,%d,%d,%.3f\n", x, y, z, uniform(20000 + voxel));
    }
    fclose(points), fclose(mask), fclose(raster);
}

/* Returns the change in energy. */
static double follow_path(const volume *given, sheaf_device_kind kind, lgcp_trial *trial)
{
    sheaf_device *device = NULL;
    char line[256], *rest = line, *words[32];
    int count = 0;
    double energies[2];
    snprintf(line, sizeof line, "points.csv --studies points.csv --mask mask.csv --phi 0.6,0.8 %s", given->options);
    while (rest)
        words[count++] = strsep(&rest, " ");
    assert_ok(sheaf_device_open(kind, 0, omp_get_max_threads(), &device));
    assert_ok(lgcp_trial_begin(trial, device, count, words));
    assert_ok(lgcp_dynamics_place(&trial->dynamics, trial->position));
    const hmc_target target = lgcp_dynamics_target(&trial->dynamics);
    assert_ok(target.follow(target.self, &(hmc_path){0.05, 3, 0, trial->variances, trial->position, trial->momentum},
                            energies));
    return energies[1] - energies[0];
}

static void assert_same_floats(const lgcp_trial trials[2], const void *first, const void *second, int64_t count)
{
    float *values = NULL;
    assert_ok(SHEAF_NEW(&values, 2 * count));
    for (int side = 0; side < 2; side++)
        assert_ok(sheaf_device_copy_now(trials[side].worker.device, values + side * count, side ? second : first,
                                        count * (int64_t)sizeof *values));
    for (int64_t index = 0; index < count; index++)
        assert_near(values[count + index], values[index], 2e-5);
    free(values);
}

static void compare(const volume *volumes, int count)
{
    static lgcp_trial trials[2];
    const sheaf_device_kind kind = sheaf_card_count() ? SHEAF_CUDA : SHEAF_CPU;
    char folder[] = "/tmp/sheaf-XXXXXX";
    assert_int_equal(chdir(mkdtemp(folder)), 0);
    for (const volume *given = volumes; given < volumes + count; given++) {
        write_inputs(given);
        const double change = follow_path(given, SHEAF_CPU, trials);
        assert_near(follow_path(given, kind, trials + 1), change, 0.01);
        const lgcp_workspace *known = &trials[0].dynamics.space, *fast = &trials[1].dynamics.space;
        assert_true(fast->fused || !given->fused || kind == SHEAF_CPU);
        assert_same_floats(trials, known->work.p, fast->work.p, 2 * known->modes);
        assert_same_floats(trials, known->work.q, fast->work.q, 2 * known->modes);
        assert_same_floats(trials, known->work.g, fast->work.g, (int64_t)known->work.fields * known->work.cells);
        assert_same_floats(trials, known->work.exponents, fast->work.exponents,
                           (int64_t)SHEAF_QUAD * known->work.quads * known->work.cells);
        for (int index = 0; index < trials->model.parameter_count; index++)
            assert_near(trials[1].momentum[index], trials[0].momentum[index],
                        1e-4 * (1 + fabs(trials[0].momentum[index])));
        for (int side = 0; side < 2; side++) {
            lgcp_trial_end(trials + side);
            sheaf_device_close(trials[side].worker.device);
        }
    }
    assert_int_equal(unlink("points.csv") | unlink("mask.csv") | unlink("raster.csv") | rmdir(folder), 0);
}

/* Every radix, on every axis. */
static void tori(void **unused)
{
    (void)unused;
    static const int sides[] = {4, 6, 12, 20, 30, 42, 56, 72, 90, 120, 168, 210, 240, 256};
    for (int side = 0; side < SHEAF_COUNT(sides); side++)
        for (int axis = 0; axis < 3; axis++) {
            char options[64];
            int torus[] = {6, 10, 8};
            volume given = {{3, 5, 4}, 20, options, sides[side] < 256};
            torus[axis] = sides[side];
            given.box[axis] = sides[side] - side % 4 * sides[side] / 8;
            snprintf(options, sizeof options, "--spatial intercept,odd --torus %d,%d,%d", torus[0], torus[1], torus[2]);
            compare(&given, 1);
        }
}

static void designs(void **unused)
{
    (void)unused;
    static const volume volumes[] = {
        {{5, 9, 11}, 20, "--spatial intercept --publication-effects no", true},
        {{5, 9, 11}, 45, "--spatial intercept,odd,age --global size --rasters raster.csv", true},
        {{5, 9, 11}, 301, "--spatial intercept,age,size", true},
        {{5, 9, 11}, 300, "--spatial intercept,age,odd,late", true},
        {{5, 9, 11}, 50, "--spatial intercept,age,odd,late --rasters raster.csv", true},
        {{5, 9, 11}, 200, "--spatial kind,age", true},
        {{5, 9, 11}, 900, "--spatial intercept,age", true},
        {{5, 9, 11}, 50, "--spatial kind --rasters raster.csv", true},
        {{5, 9, 11}, 20, "--spatial intercept --prior-only", true},
        {{2, 70, 72}, 20, "--spatial intercept,age --torus 4,72,72", true},
        {{5, 9, 11}, 20, "--spatial intercept,age --torus 10,22,16", false},
        {{2, 9, 11}, 20, "--spatial intercept --torus 4,256,256", false},
    };
    compare(volumes, SHEAF_COUNT(volumes));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(tori), cmocka_unit_test(designs)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
