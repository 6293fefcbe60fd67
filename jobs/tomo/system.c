#include "jobs/tomo/system.h"

#include "kernels/tomo/solver_steps.h"

#include <stdlib.h>

enum { BACK, FORWARD };
enum { SEAM_VALUES = 1 << 24 };

struct tomo_system {
    sheaf_worker worker;
    tomo_share share;
    sheaf_box volume;
    sheaf_projector *projectors[2]; /* or */
    sheaf_cone *cones[2];
    sheaf_grid seam;
};

sheaf_box tomo_own_views(const sheaf_worker *worker, sheaf_box box)
{
    if (worker->split != SHEAF_SPLIT_WORK)
        return box;
    const sheaf_range share = sheaf_share(box.count[0], TOMO_VIEW_STEP, worker->rank, worker->size);
    return sheaf_box_narrow(box, 0, (sheaf_range){box.first[0] + share.first, share.count});
}

static sheaf_range rows_met(const sheaf_cone_projection *scan, sheaf_range slices)
{
    sheaf_range rows = {0};
    for (int view = 0; view < scan->flat.geometry.views && slices.count > 0; view++)
        rows = sheaf_range_hull(rows, sheaf_cone_rows_met(scan, view, slices));
    return rows;
}

/* Where the rows that the slices below `end` meet give way to the rest. */
static int64_t border_row(const sheaf_cone_projection *scan, sheaf_range all, int64_t end)
{
    const sheaf_range below = rows_met(scan, (sheaf_range){0, end});
    return below.count ? below.first + below.count : all.first;
}

tomo_share tomo_share_of(const sheaf_cone_projection *scan, bool cone, const sheaf_worker *worker)
{
    const bool slabs = worker->split == SHEAF_SPLIT_ITEMS;
    const sheaf_range slices =
        slabs ? sheaf_share(scan->heights.slices, 1, worker->rank, worker->size) : (sheaf_range){0, worker->capacity};
    tomo_share share = {slices, .all_rows = slices, .counted = slices};
    sheaf_range rows = slices;
    if (cone)
        rows = share.counted = share.all_rows = rows_met(scan, (sheaf_range){0, scan->heights.slices});
    if (cone && slabs) {
        share.counted.first = border_row(scan, share.all_rows, slices.first);
        share.counted.count = border_row(scan, share.all_rows, slices.first + slices.count) - share.counted.first;
        rows = sheaf_range_hull(rows_met(scan, slices), share.counted);
        rows = rows.count ? rows : (sheaf_range){share.all_rows.first, 1};
    }
    share.rays = tomo_own_views(
        worker, (sheaf_box){3, {0, rows.first, 0}, {scan->flat.geometry.views, rows.count, scan->flat.geometry.bins}});
    return share;
}

double tomo_voxel_length(const sheaf_cone_projection *scan)
{
    return sqrt(scan->flat.geometry.voxel_y * scan->flat.geometry.voxel_x);
}

static sheaf_box volume_of(const sheaf_cone_projection *scan, const tomo_share *share)
{
    return (sheaf_box){
        3, {share->slices.first}, {share->slices.count, scan->flat.geometry.rows, scan->flat.geometry.columns}};
}

/* Its detector is just the rank's rays. */
static sheaf_cone_projection own_projection(const sheaf_cone_projection *scan, bool cone, const tomo_share *share,
                                            bool forward)
{
    sheaf_cone_projection own = *scan;
    sheaf_geometry *geometry = &own.flat.geometry;
    double *const lengths[] = {&geometry->voxel_y,           &geometry->voxel_x,         &geometry->offset_y,
                               &geometry->offset_x,          &geometry->bin_size,        &geometry->source_distance,
                               &geometry->detector_distance, &own.heights.voxel_z,       &own.heights.offset_z,
                               &own.heights.row_size,        &own.heights.source_height, &own.heights.pitch};
    for (int index = 0; index < SHEAF_COUNT(lengths); index++)
        *lengths[index] /= tomo_voxel_length(scan);
    geometry->angles += share->rays.first[0];
    geometry->views = (int)share->rays.count[0];
    own.heights.rows = (int)share->rays.count[1];
    own.heights.center_row -= (double)share->rays.first[1];
    own.flat.forward = forward;
    own.flat.batch = cone ? 1 : scan->heights.slices;
    own.flat.capacity = cone ? 1 : (int)share->slices.count;
    const sheaf_box input = forward ? volume_of(scan, share) : share->rays;
    own.largest_input = (sheaf_shape){3, {input.count[0], input.count[1], input.count[2]}};
    return own;
}

static sheaf_slab seam_of(bool cone, const sheaf_worker *worker, const tomo_share *share)
{
    const int64_t bins = share->rays.count[2],
                  views =
                      sheaf_clamp(SEAM_VALUES / sheaf_max(share->all_rows.count * bins, 1), 1, share->rays.count[0]);
    return sheaf_sinogram_slab((int)share->all_rows.count, cone && worker->split == SHEAF_SPLIT_ITEMS ? (int)views : 0,
                               (int)bins);
}

sheaf_status tomo_system_measure(const sheaf_cone_projection *scan, bool cone, const sheaf_worker *worker,
                                 sheaf_needs *needs)
{
    const tomo_share share = tomo_share_of(scan, cone, worker);
    needs->work_bytes += sheaf_slab_elements(seam_of(cone, worker, &share)) * (int64_t)sizeof(float);
    for (int way = BACK; way <= FORWARD; way++) {
        const sheaf_cone_projection own = own_projection(scan, cone, &share, way);
        int64_t bytes = cone ? sheaf_cone_estimate(worker->device, &own, &needs->kernel) : 0;
        if (!cone)
            SHEAF_CHECK(sheaf_projector_estimate(worker->device, &own.flat, &bytes, &needs->kernel));
        needs->work_bytes += bytes;
    }
    return SHEAF_OK;
}

sheaf_status tomo_system_create(const sheaf_cone_projection *scan, bool cone, const sheaf_worker *worker,
                                tomo_system **result)
{
    SHEAF_CHECK(SHEAF_NEW(result, 1));
    tomo_system *system = *result;
    const tomo_share share = tomo_share_of(scan, cone, worker);
    *system = (tomo_system){*worker, share, volume_of(scan, &share), .seam.slab = seam_of(cone, worker, &share)};
    for (int way = BACK; way <= FORWARD; way++) {
        const sheaf_cone_projection own = own_projection(scan, cone, &share, way);
        SHEAF_CHECK(cone ? sheaf_cone_create(worker->device, &own, &system->cones[way])
                         : sheaf_projector_create(worker->device, &own.flat, &system->projectors[way]));
    }
    return SHEAF_DEVICE_NEW(worker->device, &system->seam.values, sheaf_slab_elements(system->seam.slab));
}

void tomo_system_destroy(tomo_system *system)
{
    if (!system)
        return;
    for (int way = BACK; way <= FORWARD; way++) {
        sheaf_projector_destroy(system->projectors[way]);
        sheaf_cone_destroy(system->cones[way]);
    }
    system->worker.device->ops->release(system->seam.values);
    free(system);
}

static sheaf_status multiply(const tomo_system *system, int way, const float *input, float *output, int slices)
{
    const int64_t *rays = system->share.rays.count;
    const sheaf_cone_part part = {system->volume, {3, {0}, {rays[0], rays[1], rays[2]}}, 1};
    return system->cones[way] ? sheaf_cone_apply(system->cones[way], &part, input, output)
                              : sheaf_projector_apply(system->projectors[way], input, output, slices);
}

/* A cone's ray can cross the slabs of several ranks. */
static sheaf_status join_slabs(const tomo_system *system, float *rays)
{
    const sheaf_box *own = &system->share.rays;
    sheaf_seam seam = {{rays, sheaf_sinogram_slab((int)own->count[1], 0, (int)own->count[2])},
                       system->seam,
                       (int)(own->first[1] - system->share.all_rows.first)};
    for (int first = 0; first < own->count[0]; first += system->seam.slab.lines) {
        seam.own.values = rays + sheaf_slab_line(seam.own.slab, 0, first);
        seam.own.slab.lines = seam.shared.slab.lines = (int)sheaf_min(system->seam.slab.lines, own->count[0] - first);
        SHEAF_CHECK(sheaf_lay_rays(system->worker.device, &seam, sheaf_slab_extent(seam.shared.slab)));
        SHEAF_CHECK(sheaf_team_sum(system->worker.team, seam.shared.values, SHEAF_FLOAT32,
                                   sheaf_slab_elements(seam.shared.slab)));
        SHEAF_CHECK(sheaf_take_rays(system->worker.device, &seam, sheaf_slab_extent(seam.own.slab)));
    }
    return SHEAF_OK;
}

sheaf_status tomo_system_forward(tomo_system *system, const float *voxels, float *rays, int slices)
{
    SHEAF_CHECK(multiply(system, FORWARD, voxels, rays, slices));
    return system->seam.slab.lines > 0 ? join_slabs(system, rays) : SHEAF_OK;
}

sheaf_status tomo_system_back(tomo_system *system, const float *rays, float *voxels, int slices)
{
    SHEAF_CHECK(multiply(system, BACK, rays, voxels, slices));
    if (system->worker.split != SHEAF_SPLIT_WORK)
        return SHEAF_OK;
    return sheaf_team_sum(system->worker.team, voxels, SHEAF_FLOAT32,
                          slices * system->volume.count[1] * system->volume.count[2]);
}
