#include "jobs/lgcp/workspace.h"

#include "jobs/lgcp/share.h"
#include "kernels/device/backends.h"

#include <stdlib.h>

enum { LONGEST_PIECE = 256 };

/* What goes to the device beside the share. NULL while measuring. */
typedef struct {
    sheaf_pair *table;
    int *places, *first_cells;
    float *log_volumes;
} tables;

int64_t lgcp_spectrum_floats(const lgcp_model *model)
{
    const int *size = model->torus.size;
    return (int64_t)model->design.fields * size[2] * size[1] * (size[0] + 2);
}

static sheaf_lgcp describe(const lgcp_model *model, const lgcp_share *share)
{
    const int *size = model->torus.size, cells = model->domain.cells, plane_modes = size[1] * (size[0] / 2 + 1);
    const int octant_plane = (size[1] / 2 + 1) * (size[0] / 2 + 1),
              pieces = (int)sheaf_ceil_div(octant_plane, LONGEST_PIECE);
    double largest = 0;
    for (int cell = 0; cell < cells; cell++)
        largest = fmax(largest, model->domain.volumes[cell]);
    return (sheaf_lgcp){.fields = model->design.fields,
                        .columns = model->design.columns,
                        .rasters = model->domain.raster_names.count,
                        .torus = {size[0], size[1], size[2]},
                        .plane_modes = plane_modes,
                        .pieces = pieces,
                        .piece = (int)sheaf_round_up(sheaf_ceil_div(octant_plane, pieces), 32),
                        .mode_lines = (size[2] / 2 + 1) * pieces,
                        .octant = (int)sheaf_torus_octant(&model->torus),
                        .octant_plane = octant_plane,
                        .nodes = model->nodes,
                        .cells = cells,
                        .cell_lines = (int)sheaf_ceil_div(cells, SHEAF_LGCP_LINE),
                        .quads = share->quads,
                        .log_volume = log(largest),
                        .groups = share->groups,
                        .bundles = (int)sheaf_ceil_div(share->groups, SHEAF_LGCP_BUNDLE),
                        .chunks = (int)sheaf_ceil_div(cells, SHEAF_LGCP_CHUNK),
                        .links = share->links,
                        .studies = share->studies,
                        .publications = (int)share->publications.count,
                        .kappa = model->kappa};
}

static void choose_kernels(const lgcp_model *model, const sheaf_device *device, lgcp_workspace *space)
{
    const sheaf_lgcp_fused_ops *const by_device[] = {[SHEAF_CUDA] = SHEAF_IF_CUDA(&sheaf_lgcp_fused)};
    const sheaf_lgcp_fused_ops *fused = by_device[device->kind];
    sheaf_lgcp *work = &space->work;
    if (fused && fused->plan(device, work->torus, model->domain.box, &work->volume))
        space->fused = fused;
    work->range_parts = space->fused ? (int)sheaf_ceil_div(work->plane_modes, SHEAF_LGCP_TILE) : work->mode_lines;
    work->sigma_parts = space->fused ? work->volume.planes : work->cell_lines;
}

static void take_fields(lgcp_workspace *space, const tables *host)
{
    sheaf_pool *pool = &space->pool;
    sheaf_lgcp *work = &space->work;
    SHEAF_POOL_NEW(pool, &work->scalars, work->columns + work->rasters + 2 * work->fields);
    SHEAF_POOL_NEW(pool, &work->motion, 1);
    SHEAF_POOL_NEW(pool, &work->blends, work->fields);
    SHEAF_POOL_COPY(pool, &work->table, host->table, (int64_t)work->nodes.count * work->octant);
    SHEAF_POOL_NEW(pool, &work->q, space->modes);
    SHEAF_POOL_NEW(pool, &work->p, space->modes);
    SHEAF_POOL_NEW(pool, &work->spectra, space->modes);
    SHEAF_POOL_NEW(pool, &space->resting, space->modes);
    SHEAF_POOL_NEW(pool, &work->range_terms, work->fields * work->range_parts);
    SHEAF_POOL_NEW(pool, &space->totals, LGCP_TOTALS);
    SHEAF_POOL_NEW(pool, &space->line_totals, work->fields * sheaf_max(work->mode_lines, work->cell_lines));
}

static void take_cells(lgcp_workspace *space, const lgcp_model *model, const lgcp_share *share, const tables *host)
{
    sheaf_pool *pool = &space->pool;
    sheaf_lgcp *work = &space->work;
    const int64_t cells = work->cells;
    SHEAF_POOL_COPY(pool, &work->places, host->places, cells);
    SHEAF_POOL_COPY(pool, &work->volume.first_cells, host->first_cells, model->domain.box[2] + 1);
    SHEAF_POOL_COPY(pool, &work->log_volumes, host->log_volumes, cells);
    SHEAF_POOL_COPY(pool, &work->raster_values, model->domain.rasters, work->rasters * cells);
    SHEAF_POOL_COPY(pool, &work->counts, share->counts, (1 + work->fields) * cells);
    SHEAF_POOL_NEW(pool, &work->g, work->fields * cells);
    SHEAF_POOL_NEW(pool, &work->exponents, cells * work->quads);
    SHEAF_POOL_NEW(pool, &work->residuals, (1 + work->fields) * cells + work->columns);
    SHEAF_POOL_NEW(pool, &work->cell_terms, work->rasters * work->cell_lines + work->fields * work->sigma_parts);
}

static void take_studies(lgcp_workspace *space, const lgcp_share *share)
{
    sheaf_pool *pool = &space->pool;
    sheaf_lgcp *work = &space->work;
    SHEAF_POOL_COPY(pool, &work->rows, share->rows, (int64_t)work->bundles * SHEAF_LGCP_BUNDLE * work->quads);
    SHEAF_POOL_NEW(pool, &work->chunk_sums, (int64_t)work->chunks * work->bundles * SHEAF_LGCP_BUNDLE);
    SHEAF_POOL_NEW(pool, &work->integrals, work->groups);
    SHEAF_POOL_COPY(pool, &work->by_study.starts, share->study_starts, work->studies + 1);
    SHEAF_POOL_COPY(pool, &work->by_study.links, share->by_study, share->links);
    SHEAF_POOL_COPY(pool, &work->by_group.starts, share->group_starts, work->groups + 1);
    SHEAF_POOL_COPY(pool, &work->by_group.links, share->by_group, share->links);
    SHEAF_POOL_COPY(pool, &work->first_studies, share->first_studies, work->publications + 1);
    SHEAF_POOL_COPY(pool, &work->design, share->design, (int64_t)work->studies * work->columns);
    SHEAF_POOL_COPY(pool, &work->points, share->points, work->studies);
    SHEAF_POOL_NEW(pool, &work->rates, work->studies);
    SHEAF_POOL_NEW(pool, &work->expected, work->studies);
    SHEAF_POOL_NEW(pool, &work->effects, work->kappa > 0 ? work->studies : 0);
}

static sheaf_status make_tables(const lgcp_model *model, const lgcp_workspace *space, int threads, tables *host)
{
    const sheaf_lgcp *work = &space->work;
    const lgcp_domain *domain = &model->domain;
    const int width = work->torus[0] / 2 + 1;
    SHEAF_CHECK(SHEAF_NEW(&host->table, (int64_t)work->nodes.count * work->octant));
    SHEAF_CHECK(SHEAF_NEW(&host->places, work->cells));
    SHEAF_CHECK(SHEAF_NEW(&host->first_cells, domain->box[2] + 1));
    SHEAF_CHECK(SHEAF_NEW(&host->log_volumes, work->cells));
    for (int cell = 0; cell < work->cells; cell++) {
        double at[3];
        lgcp_voxel_indices(&domain->lattice, domain->voxels[cell], at);
        const int x = (int)at[0] - domain->first[0], y = (int)at[1] - domain->first[1],
                  z = (int)at[2] - domain->first[2];
        host->places[cell] = space->fused ? sheaf_volume_place(&work->volume, x, y)
                                          : (z * work->fields * work->torus[1] + y) * 2 * width + x;
        host->first_cells[z + 1]++;
        host->log_volumes[cell] = (float)((log(domain->volumes[cell]) - work->log_volume) * M_LOG2E);
    }
    for (int z = 0; z < domain->box[2]; z++)
        host->first_cells[z + 1] += host->first_cells[z];
    return sheaf_spectrum_table(&model->torus, work->nodes, threads, host->table);
}

static sheaf_status take_memory(const lgcp_model *model, const sheaf_worker *worker, lgcp_workspace *space)
{
    sheaf_status status = SHEAF_OK;
    lgcp_share share = {0};
    tables host = {0};
    SHEAF_TRY(lgcp_share_make(model, worker->rank, worker->size, &share));
    space->work = describe(model, &share);
    if ((int64_t)space->work.chunks * space->work.bundles > INT32_MAX / 2)
        SHEAF_TRY(sheaf_fail(SHEAF_BAD_INPUT,
                             "%d distinct rows of spatial covariates are too many for %d cells; round the covariates",
                             share.groups, space->work.cells));
    choose_kernels(model, worker->device, space);
    space->publications = share.publications;
    space->modes = lgcp_spectrum_floats(model) / 2;
    SHEAF_TRY(space->pool.device ? make_tables(model, space, worker->device->threads, &host) : SHEAF_OK);
    take_fields(space, &host);
    take_cells(space, model, &share, &host);
    take_studies(space, &share);
    status = space->pool.status;
done:
    lgcp_share_release(&share);
    free(host.table);
    free(host.places);
    free(host.first_cells);
    free(host.log_volumes);
    return status;
}

sheaf_status lgcp_workspace_measure(const lgcp_model *model, const sheaf_worker *worker, sheaf_needs *needs)
{
    enum { FFT_PLANS = 3 }; /* each of which may take as much as it transforms */
    lgcp_workspace space = {0};
    SHEAF_CHECK(take_memory(model, worker, &space));
    const int64_t nodes = space.work.nodes.count;
    needs->work_bytes += space.pool.bytes + (worker->device->kind == SHEAF_CUDA && !space.fused
                                                 ? FFT_PLANS * space.modes * (int64_t)sizeof(sheaf_pair)
                                                 : 0);
    needs->load_bytes +=
        (nodes + 2 * sheaf_min(nodes, worker->device->threads)) * space.work.octant * (int64_t)sizeof(double);
    return SHEAF_OK;
}

sheaf_status lgcp_workspace_begin(const lgcp_model *model, const sheaf_worker *worker, lgcp_workspace *space)
{
    sheaf_device *device = worker->device;
    const sheaf_lgcp *work = &space->work;
    *space = (lgcp_workspace){{device}};
    SHEAF_CHECK(take_memory(model, worker, space));
    if (space->fused)
        return SHEAF_OK;
    const sheaf_fft_shape planes = {
        model->domain.box[2] * work->fields, 2, {work->torus[1], work->torus[0]}, .real = true};
    const sheaf_fft_shape depth = {work->fields * work->plane_modes, 1, {work->torus[2]}, .interleaved = true};
    SHEAF_CHECK(work->fields ? device->ops->fft_create(device, &planes, &space->plane_fft) : SHEAF_OK);
    return work->torus[2] > 1 ? device->ops->fft_create(device, &depth, &space->depth_fft) : SHEAF_OK;
}

void lgcp_workspace_end(lgcp_workspace *space)
{
    if (space->pool.device) {
        space->pool.device->ops->fft_destroy(space->plane_fft);
        space->pool.device->ops->fft_destroy(space->depth_fft);
    }
    sheaf_pool_release(&space->pool);
}
