/* Times the projectors on data that is already on the device, repacking included, and checks each result.
 *
 *     bench_projectors [--small] [WORKLOAD[:PRECISION]...]
 */
#include "bench/timing.h"
#include "tests/projection_trial.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SAMPLES = 128 };
enum { FORWARD, ADJOINT, INTERPOLATING, OPERATORS };

typedef struct {
    const char *name;
    int side, views, members; /* slices, or volumes of a cone */
    double turn;              /* degrees from view to view; 0 to spread them over `arc` */
    double arc;
    int bins;
    double bin_size;
    double distance; /* of the source, and of the detector */
    bool cone;
    double peer_ms[OPERATORS]; /* torch-radon's, but LEAP's for the adjoint */
} workload;

static const workload workloads[] = {
    {"P512", 512, 512, 256, 0, 180, 512, 1, .peer_ms = {29.2, 59.2, 33.8}},
    {"P2048", 2048, 1800, 64, 0, 180, 2048, 1, .peer_ms = {464, 905, 489}},
    {"odd", 2047, 1801, 63, 0, 180, 2047, 1},
    {"one", 512, 512, 1, 0, 180, 512, 1, .peer_ms = {0.17, 0, 0.17}},
    {"four", 512, 512, 4, 0, 180, 512, 1},
    {"sixteen", 512, 512, 16, 0, 180, 512, 1},
    {"sparse", 512, 90, 256, 0, 180, 512, 1},
    {"limited", 512, 512, 256, 0, 60, 512, 1},
    {"shuffled", 512, 512, 256, 111.246, 0, 512, 1},
    {"ratio-0.7", 512, 512, 256, 0, 180, 359, 1 / 0.7},
    {"ratio-2", 512, 512, 256, 0, 180, 1024, 0.5},
    {"F512", 512, 512, 256, 0, 360, 512, 2, 512, .peer_ms = {29.7, 88.1, 33.8}},
    {"one-fan", 512, 512, 1, 0, 360, 512, 2, 512, .peer_ms = {0.17, 0, 0.18}},
    {"four-fan", 512, 512, 4, 0, 360, 512, 2, 512},
    {"sparse-fan", 512, 90, 256, 0, 360, 512, 2, 512},
    {"C512", 512, 360, 1, 0, 360, 768, 2, 1024, true, {103, 264, 50.7}},
    {"C512x4", 512, 360, 4, 0, 360, 768, 2, 1024, true, {124, 0, 65.9}},
};

static const char *const operators[] = {"forward", "adjoint", "interpolating"};

static const struct {
    const char *name;
    int parts; /* that a cell is held in */
    double tolerance;
} precisions[] = {{"half", 1, 6e-4}, {"split", 2, 4e-4}, {"full", 2, 2e-5}};

/* Bytes a second that an H200's 132 multiprocessors can read from shared memory or L1, at 128 a cycle and 1.755 GHz. */
static const double FEED_RATE = 29.6e12;

/* What an update reads there, with this kernel's technique, where a voxel is the size of a bin. */
static double feed_bytes(const workload *work, const projection_trial *trial)
{
    const sheaf_projection *flat = &trial->projection.flat;
    const int way = flat->forward ? 2 : 1;
    if (work->cone)
        return way * (strstr(trial->kernel, "float16") ? 4 : 8);
    if (!strstr(trial->kernel, "tensor"))
        return 8;
    return way * precisions[flat->precision].parts * (strstr(trial->kernel, "sparse") ? 0.5 : 1);
}

static sheaf_status run_trial(void *trial)
{
    return projection_trial_run(trial);
}

static sheaf_status measure(sheaf_device *device, const workload *work, sheaf_cone_projection projection,
                            int operator_index)
{
    sheaf_status status = SHEAF_OK;
    const double updates = pow(work->side, work->cone ? 3 : 2) * work->views * work->members;
    const sheaf_precision precision = projection.flat.precision;
    const char *peer = operator_index == ADJOINT         ? "LEAP"
                       : work->cone && work->members > 1 ? "torch-radon in float16"
                                                         : "torch-radon";
    double seconds = 0, error = 0;
    char timed[32];
    projection_trial trial;
    projection.flat.forward = operator_index == FORWARD;
    projection.flat.footprint = operator_index == INTERPOLATING ? SHEAF_INTERPOLATING : SHEAF_JOSEPH;
    SHEAF_TRY(projection_trial_begin(&trial, device, &projection));
    SHEAF_TRY(bench_median_seconds(device, run_trial, &trial, &seconds));
    SHEAF_TRY(projection_trial_error(&trial, SAMPLES, &error));
    snprintf(timed, sizeof timed, "%s, %s", operators[operator_index], precisions[precision].name);
    if (!(error <= precisions[precision].tolerance))
        SHEAF_TRY(sheaf_fail(SHEAF_FAILED, "%s %s: the error is %.1e", work->name, timed, error));
    const double floor_ms = device->kind == SHEAF_CUDA ? 1e3 * updates * feed_bytes(work, &trial) / FEED_RATE : 0;
    bench_report(
        &(bench_row){work->name, timed, 1e3 * seconds, "ms", floor_ms, {{peer, work->peer_ms[operator_index]}}},
        "error %.1e; %.3g T updates a second; %s", error, 1e-12 * updates / seconds, trial.kernel);
done:
    projection_trial_end(&trial);
    return status;
}

/* Unless it is named, a precision is left out where it would change nothing. */
static bool is_wanted(const sheaf_device *device, const workload *work, int precision, bench_choice choice)
{
    const bool matters = device->kind == SHEAF_CUDA && work->members > (work->cone ? 1 : 16);
    const bool usual = matters ? !work->cone || precision == SHEAF_HALF : precision == SHEAF_FULL;
    char full_name[32];
    snprintf(full_name, sizeof full_name, "%s:%s", work->name, precisions[precision].name);
    return (usual && bench_is_chosen(choice, work->name)) || (*choice.names && bench_is_chosen(choice, full_name));
}

static workload shrunk(workload work)
{
    work.side /= 8;
    work.views /= 8;
    work.bins /= 8;
    work.distance /= 8;
    work.members = (int)sheaf_min(work.members, 32);
    return work;
}

static sheaf_status run_workload(sheaf_device *device, const workload *work, bench_choice choice)
{
    sheaf_status status = SHEAF_OK;
    const double middle = (work->bins - 1) / 2.0;
    double *angles = NULL;
    SHEAF_CHECK(SHEAF_NEW(&angles, work->views));
    for (int view = 0; view < work->views; view++)
        angles[view] = view * (work->turn ? work->turn : work->arc / work->views);
    sheaf_cone_projection projection = {{.batch = work->members, .capacity = work->members}};
    projection.flat.geometry = (sheaf_geometry){.rows = work->side,
                                                .columns = work->side,
                                                .voxel_y = 1,
                                                .voxel_x = 1,
                                                .bins = work->bins,
                                                .bin_size = work->bin_size,
                                                .center = middle,
                                                .views = work->views,
                                                .angles = angles,
                                                .source_distance = work->distance,
                                                .detector_distance = work->distance};
    if (work->cone)
        projection.heights = (sheaf_heights){work->side, 1, 0, work->bins, work->bin_size, middle};
    for (sheaf_precision precision = SHEAF_HALF; precision <= SHEAF_FULL; precision++)
        for (int index = 0; index < OPERATORS && is_wanted(device, work, precision, choice); index++) {
            projection.flat.precision = precision;
            SHEAF_TRY(measure(device, work, projection, index));
        }
done:
    free(angles);
    return status;
}

int main(int argc, char **argv)
{
    sheaf_status status = SHEAF_OK;
    sheaf_device *device = NULL;
    const bench_choice choice = bench_choose(argc, argv);
    SHEAF_TRY(bench_open_device(&device));
    for (int index = 0; index < SHEAF_COUNT(workloads); index++) {
        const workload work = choice.small ? shrunk(workloads[index]) : workloads[index];
        SHEAF_TRY(run_workload(device, &work, choice));
    }
done:
    return bench_close(device, status);
}
