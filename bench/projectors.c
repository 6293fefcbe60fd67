/* Times the projectors on data that is already on the device, repacking included, and checks each result.
 *
 *     bench_projectors [WORKLOAD[:PRECISION]...]
 */
#include "src/clock.h"
#include "tests/projection_trial.h"

#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 5, SAMPLES = 128 };

typedef struct {
    const char *name;
    int side, views, slices;
    double peer_ms[2]; /* torch-radon float32, forward and back, as recorded on an H200 */
    double bin_size;
} workload;

static const workload workloads[] = {
    {"P512", 512, 512, 256, {29.2, 33.8}, 1}, {"P2048", 2048, 1800, 64, {464, 489}, 1},
    {"odd", 2047, 1801, 63, {0}, 1},          {"sparse", 512, 90, 256, {0}, 1},
    {"coarse", 512, 512, 256, {0}, 1 / 0.7},  {"fine", 512, 512, 256, {0}, 0.5},
};

static const struct {
    const char *name;
    int parts; /* that a cell is held in */
    double tolerance;
} precisions[] = {{"half", 1, 5e-4}, {"split", 2, 4e-4}, {"full", 2, 2e-5}};

/* Updates a second at which an H200's shared memory can feed the tensor cores in half precision: 132 multiprocessors
 * read 128 bytes a cycle at 1.755 GHz, and an update takes two bytes forward and one back. */
static const double FEED_RATE[2] = {14.8e12, 29.6e12};

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* On a card a round is several calls in a row, so that the wait at its end hardly counts. */
static sheaf_status median_seconds(projection_trial *trial, double *median)
{
    const int calls = trial->device->kind == SHEAF_CUDA ? 4 : 1;
    double seconds[ROUNDS + 1];
    for (int round = 0; round <= ROUNDS; round++) {
        const double start = sheaf_now();
        for (int call = 0; call < calls; call++)
            SHEAF_CHECK(projection_trial_run(trial));
        SHEAF_CHECK(trial->device->ops->wait(trial->device));
        seconds[round] = (sheaf_now() - start) / calls;
    }
    qsort(seconds + 1, ROUNDS, sizeof *seconds, by_value); /* the first warms up */
    *median = seconds[1 + ROUNDS / 2];
    return SHEAF_OK;
}

static sheaf_status measure(sheaf_device *device, const workload *work, const sheaf_projection *projection)
{
    sheaf_status status = SHEAF_OK;
    const int back = !projection->forward;
    const double updates = (double)work->side * work->side * work->views * work->slices;
    double seconds = 0, error = 0;
    projection_trial trial;
    SHEAF_TRY(projection_trial_begin(&trial, device, projection));
    SHEAF_TRY(median_seconds(&trial, &seconds));
    SHEAF_TRY(projection_trial_error(&trial, SAMPLES, &error));
    printf("%-8s %-8s %-6s %-13s %9.3f %9.3f %8.1e", work->name, back ? "back" : "forward",
           precisions[projection->precision].name, sheaf_projector_name(trial.projector), 1e3 * seconds,
           1e-12 * updates / seconds, error);
    if (device->kind == SHEAF_CUDA)
        printf(" %8.2f", 1e3 * updates * precisions[projection->precision].parts / FEED_RATE[back]);
    if (device->kind == SHEAF_CUDA && work->peer_ms[back] > 0)
        printf(" %8.1f", work->peer_ms[back]);
    printf("\n");
    fflush(stdout);
    if (!(error <= precisions[projection->precision].tolerance))
        status = sheaf_fail(SHEAF_FAILED, "%s: the result is wrong", work->name);
done:
    projection_trial_end(&trial);
    return status;
}

static bool is_wanted(const workload *work, int precision, char **names)
{
    char full_name[32];
    snprintf(full_name, sizeof full_name, "%s:%s", work->name, precisions[precision].name);
    for (char **name = names; *name; name++)
        if (strcmp(*name, work->name) == 0 || strcmp(*name, full_name) == 0)
            return true;
    return !*names;
}

static sheaf_status run_workload(sheaf_device *device, const workload *work, char **names)
{
    sheaf_status status = SHEAF_OK;
    const int bins = (int)ceil(work->side / work->bin_size);
    double *angles = NULL;
    SHEAF_CHECK(SHEAF_NEW(&angles, work->views));
    for (int view = 0; view < work->views; view++)
        angles[view] = 180.0 * view / work->views;
    sheaf_projection projection = {.capacity = work->slices};
    projection.geometry = (sheaf_geometry){.rows = work->side,
                                           .columns = work->side,
                                           .voxel_y = 1,
                                           .voxel_x = 1,
                                           .bins = bins,
                                           .bin_size = work->bin_size,
                                           .center = (bins - 1) / 2.0,
                                           .views = work->views,
                                           .angles = angles};
    for (int precision = device->kind == SHEAF_CUDA ? SHEAF_HALF : SHEAF_FULL; precision <= SHEAF_FULL; precision++)
        for (int back = 0; back < 2 && is_wanted(work, precision, names); back++) {
            projection.precision = (sheaf_precision)precision;
            projection.forward = !back;
            SHEAF_TRY(measure(device, work, &projection));
        }
done:
    free(angles);
    return status;
}

int main(int argc, char **argv)
{
    sheaf_status status = SHEAF_OK;
    const sheaf_device_kind kind = sheaf_card_count() ? SHEAF_CUDA : SHEAF_CPU;
    sheaf_device *device = NULL;
    sheaf_card card;
    SHEAF_TRY(sheaf_device_open(kind, 0, omp_get_max_threads(), &device));
    if (kind == SHEAF_CUDA) {
        SHEAF_TRY(sheaf_card_describe(0, &card));
        printf("%s. The floor is calculated for an H200; the peer is torch-radon float32, recorded on one.\n",
               card.name);
    } else {
        printf("CPU, %d threads.\n", device->threads);
    }
    printf("%-8s %-8s %-6s %-13s %9s %9s %8s %8s %8s\n", "workload", "", "", "kernel", "ms", "Tupdate/s", "error",
           "floor ms", "peer ms");
    for (int index = 0; index < SHEAF_COUNT(workloads); index++)
        SHEAF_TRY(run_workload(device, &workloads[index], argv + (argc > 0)));
done:
    if (status != SHEAF_OK)
        fprintf(stderr, "%s\n", sheaf_message());
    sheaf_device_close(device);
    return status != SHEAF_OK;
}
