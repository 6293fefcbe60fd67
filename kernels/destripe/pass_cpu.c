/* A thread walks down a tile of a strip, a row at a time. Its rows have a neighbour on either side. */
#include "kernels/destripe/pass.h"
#include "kernels/device/cpu.h"

#include <string.h>

enum { TILE = 256, ROOM = TILE + 2, TERMS = SHEAF_STRIP_TERMS, CACHE_LINE = 64 };

typedef struct {
    int image, strip;
    int left, first, count, right; /* columns */
    float coefficients[TERMS][ROOM], moments[TERMS][TILE];
    float rows[2][ROOM], across[ROOM], down[2][ROOM], slacks[ROOM], lengths[ROOM];
} tile;

static void gather(const tile *at, const float *row, float *values)
{
    values[0] = row[at->left];
    memcpy(values + 1, row + at->first, (size_t)at->count * sizeof *values);
    values[at->count + 1] = row[at->right];
}

static int64_t pixel_row(const sheaf_stripe_pass *pass, const tile *at, int row)
{
    return ((int64_t)at->image * pass->rows + (row + pass->rows) % pass->rows) * pass->columns;
}

/* In the stripes or the divergence. */
static int64_t line_start(const sheaf_stripe_pass *pass, const tile *at, int line)
{
    return at->image * pass->stride + (int64_t)line * pass->pitch;
}

/* A tile's rows are too short for the processor to see them coming. */
static void prefetch_row(const sheaf_stripe_pass *pass, const tile *at, int row)
{
    const int64_t start = pixel_row(pass, at, row) + at->first;
    for (int x = 0; x < at->count; x += CACHE_LINE / sizeof(sheaf_pair)) {
        __builtin_prefetch(pass->images + start + x);
        __builtin_prefetch(pass->dual + start + x);
        __builtin_prefetch(pass->next_dual + start + x, 1);
        if (!pass->basis) {
            __builtin_prefetch(pass->stripes + line_start(pass, at, row % pass->rows) + at->first + x);
            __builtin_prefetch(pass->divergence + line_start(pass, at, row % pass->rows) + at->first + x, 1);
        }
    }
}

static void destripe_row(const sheaf_stripe_pass *pass, const tile *at, int step, int row, float *restrict values)
{
    gather(at, pass->images + pixel_row(pass, at, row), values);
    if (pass->basis) {
        const float *basis = pass->basis + (int64_t)step * TERMS;
        for (int x = 0; x < at->count + 2; x++) {
            float stripe = 0;
            for (int term = 0; term < TERMS; term++)
                stripe += basis[term] * at->coefficients[term][x];
            values[x] -= stripe;
        }
    } else {
        float stripes[ROOM];
        gather(at, pass->stripes + line_start(pass, at, (row + pass->rows) % pass->rows), stripes);
        for (int x = 0; x < at->count + 2; x++)
            values[x] -= stripes[x];
    }
    for (int x = 0; pass->free_boundary && (row < 0 || row == pass->rows) && x < at->count + 2; x++)
        values[x] = NAN;
    if (pass->free_boundary && at->first + at->count == pass->columns)
        values[at->count + 1] = NAN;
    if (pass->free_boundary && at->first == 0)
        values[0] = NAN;
}

static sheaf_pair gradient_at(const float *here, const float *below, int x)
{
    return (sheaf_pair){sheaf_or_zero(here[x + 1] - here[x]), sheaf_or_zero(below[x] - here[x])};
}

static void advance_duals(const sheaf_stripe_pass *pass, const float *restrict here, const float *restrict below,
                          int count, sheaf_pair *restrict duals, float *restrict across, float *restrict down)
{
    const float gain = pass->gain, relaxation = pass->relaxation;
    for (int x = 0; x < count; x++) {
        const sheaf_pair q = sheaf_dual_step(&duals[x], gradient_at(here, below, x), gain, relaxation);
        across[x] = q.x;
        down[x] = q.y;
    }
}

static void advance_row(const sheaf_stripe_pass *pass, tile *at, int step, int row, bool own)
{
    const float *here = at->rows[step % 2], *below = at->rows[(step + 1) % 2];
    const sheaf_pair *old = pass->dual + pixel_row(pass, at, row);
    float *down = at->down[step % 2];
    sheaf_pair duals[ROOM];
    duals[0] = old[at->left];
    memcpy(duals + 1, old + at->first, (size_t)at->count * sizeof *duals);
    advance_duals(pass, here, below, at->count + 1, duals, at->across, down);
    if (!own)
        return;
    memcpy(pass->next_dual + pixel_row(pass, at, row) + at->first, duals + 1, (size_t)at->count * sizeof *duals);
    for (int x = 1; pass->measures && x <= at->count; x++) {
        const sheaf_pair terms =
            sheaf_slack_and_length(gradient_at(here, below, x), (sheaf_pair){at->across[x], down[x]});
        at->slacks[x] += terms.x;
        at->lengths[x] += terms.y;
    }
}

static void put_row(const sheaf_stripe_pass *pass, tile *at, int step, int row, const float *restrict divergence)
{
    if (!pass->basis)
        memcpy(pass->divergence + line_start(pass, at, row) + at->first, divergence, (size_t)at->count * sizeof(float));
    for (int term = 0; pass->basis && term < TERMS; term++) {
        const float weight = pass->basis[step * TERMS + term];
        for (int x = 0; x < at->count; x++)
            at->moments[term][x] += weight * divergence[x];
    }
}

static void keep_sums(const sheaf_stripe_pass *pass, const tile *at)
{
    sheaf_pair sums = {0};
    for (int x = 1; x <= at->count; x++)
        sums = (sheaf_pair){sums.x + at->slacks[x], sums.y + at->lengths[x]};
    pass->sums[((int64_t)at->image * pass->strips + at->strip) * pass->tiles + at->first / TILE] = sums;
}

SHEAF_VECTORISED static void run_tile(const sheaf_stripe_pass *pass, int image, int strip, int first)
{
    const int count = (int)sheaf_min(TILE, pass->columns - first), lead = !pass->basis;
    const int top = strip * pass->strip_rows - lead, steps = (int)sheaf_min(pass->strip_rows + lead, pass->rows - top);
    const bool solves = pass->states[image].stage == SHEAF_SOLVING;
    tile at = {image, strip, (first + pass->columns - 1) % pass->columns,
               first, count, (first + count) % pass->columns};
    float divergence[TILE] = {0};
    for (int term = 0; pass->basis && term < TERMS; term++)
        gather(&at, pass->stripes + line_start(pass, &at, strip * TERMS + term), at.coefficients[term]);
    destripe_row(pass, &at, 0, top, at.rows[0]);
    for (int step = 0; step < steps && (solves || lead); step++) {
        if (solves) {
            prefetch_row(pass, &at, top + step + 2);
            destripe_row(pass, &at, step + 1, top + step + 1, at.rows[(step + 1) % 2]);
            advance_row(pass, &at, step, top + step, step >= lead);
            for (int x = 0; x < count; x++)
                divergence[x] =
                    at.across[x] - at.across[x + 1] + at.down[(step + 1) % 2][x + 1] - at.down[step % 2][x + 1];
        }
        if (step >= lead)
            put_row(pass, &at, step, top + step, divergence);
    }
    if (pass->basis) /* the sum is linear, so the strip adds its own part of the row below */
        put_row(pass, &at, steps, 0, at.down[(steps + 1) % 2] + 1);
    for (int term = 0; pass->basis && term < TERMS; term++)
        memcpy(pass->divergence + line_start(pass, &at, strip * TERMS + term) + first, at.moments[term],
               (size_t)count * sizeof(float));
    if (pass->measures)
        keep_sums(pass, &at);
}

int sheaf_stripe_pass_tile(const sheaf_device *device, int columns)
{
    return device->kind == SHEAF_CUDA ? SHEAF_CUDA_TILE * sheaf_lane_columns(columns) : TILE;
}

int sheaf_stripe_pass_rows(const sheaf_device *device)
{
    return (device->kind == SHEAF_CUDA ? 1 : 8) * SHEAF_ROWS_AT_ONCE - 1;
}

sheaf_status sheaf_stripe_pass_run(sheaf_device *device, const sheaf_stripe_pass *pass)
{
    __typeof__(&sheaf_stripe_pass_cuda) on_card = SHEAF_IF_CUDA(sheaf_stripe_pass_cuda);
    if (on_card && device->kind == SHEAF_CUDA)
        return on_card(device, pass);
#pragma omp parallel for collapse(3) num_threads(device->threads)
    for (int image = 0; image < pass->count; image++)
        for (int strip = 0; strip < pass->strips; strip++)
            for (int first = 0; first < pass->columns; first += TILE)
                run_tile(pass, image, strip, first);
    return SHEAF_OK;
}
