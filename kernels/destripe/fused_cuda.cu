#include "kernels/destripe/fused_columns.cuh"
#include "kernels/destripe/fused_rows.cuh"

#include <cstdlib>

/* Shorter lines leave most of a warp idle. */
constexpr int LEAST_LENGTH = 192;

/* Each strip transforms two rows more than its own, so strips are short only where there would be too few. */
constexpr int ENOUGH_STRIPS = 1024, FEWEST_PAIRS = 2, MOST_PAIRS = 8;

constexpr int NEIGHBOURING_BLOCKS = 8;

static bool make_plan(const sheaf_device *device, const sheaf_stripe_grid *grid, int batch, sheaf_fused_plan *plan)
{
    const line_fft down(grid->size[1]), across(grid->size[2]);
    const int pairs = sheaf_clamp(int64_t{batch} * grid->image[1] / (2 * ENOUGH_STRIPS), FEWEST_PAIRS, MOST_PAIRS);
    const int warps = sheaf_min(sheaf_ceil_div(across.length, THREAD_PIXELS * SHEAF_WARP), MOST_THREADS / SHEAF_WARP);
    *plan = {down.length, across.length, 2 * pairs, warps};
    return grid->size[0] == 1 && down.stage_count > 0 && across.stage_count > 0 &&
           sheaf_min(down.length, across.length) >= LEAST_LENGTH &&
           sheaf_max(rows_bytes(across), columns_bytes(down)) <= sheaf_shared_limit(device);
}

static uint16_t place_of(const line_fft &fft, int frequency)
{
    int index = 0;
    for (int number = 0; number < fft.stage_count; frequency /= fft.stages[number++].radix)
        index += frequency % fft.stages[number].radix * fft.stages[number].stride;
    return static_cast<uint16_t>(fft.place(index));
}

/* The lines are so ordered that neighbours lie a run of the last stage apart, and thus in different banks. */
static sheaf_status arrange(sheaf_fused_plan *plan, sheaf_pool *pool, int *along_x, int *along_y)
{
    const line_fft down(plan->rows), across(plan->columns);
    const int length = across.length, run = across.stages[across.stage_count - 1].radix;
    int count = 0;
    for (int offset = 0; offset < run; offset++)
        for (int index = offset; index < length; index += run)
            if (across.frequency_at(index) < length / 2)
                along_x[count++] = across.frequency_at(index);
    along_x[count++] = length / 2;
    sheaf_frequency_places *places = nullptr;
    SHEAF_CHECK(SHEAF_NEW(&places, count));
    for (int line = 0; line < count; line++)
        places[line] = {place_of(across, along_x[line]), place_of(across, length - along_x[line])};
    for (int index = 0; index < down.length; index++)
        along_y[index] = down.frequency_at(index);
    plan->places = static_cast<sheaf_frequency_places *>(sheaf_pool_copy(pool, places, count * sizeof *places));
    free(places);
    return pool->status;
}

template <typename... Parameters, typename... Arguments>
static sheaf_status launch(sheaf_device *device, void (*kernel)(Parameters...), dim3 blocks, dim3 threads, int bytes,
                           const Arguments &...arguments)
{
    SHEAF_CHECK(sheaf_cuda_check(
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, sheaf_shared_limit(device)),
        "reserve shared memory"));
    kernel<<<blocks, threads, bytes, sheaf_stream(device)>>>(arguments...);
    return sheaf_launched("transform the images");
}

static sheaf_status pass_over_rows(sheaf_device *device, const sheaf_fused_plan *plan, const sheaf_stripe_pass *pass)
{
    const line_fft fft(plan->columns);
    return launch(device, pass->measures ? rows_kernel<true> : rows_kernel<false>, dim3(pass->strips, pass->count),
                  plan->tiles * SHEAF_WARP, rows_bytes(fft), *pass, *plan, fft);
}

static sheaf_status settle(sheaf_device *device, const sheaf_fused_plan *plan, const sheaf_stripe_pass *pass)
{
    const line_fft fft(plan->columns);
    return launch(device, settle_kernel, dim3(sheaf_blocks(pass->rows, 2), pass->count), plan->tiles * SHEAF_WARP,
                  rows_bytes(fft), *pass, *plan, fft);
}

template <bool FILTERS>
static sheaf_status transform_columns(sheaf_device *device, const sheaf_fused_plan *plan, const sheaf_stripe_pass *pass,
                                      const sheaf_stripe_spectra *spectra)
{
    const line_fft fft(plan->rows);
    const dim3 blocks(NEIGHBOURING_BLOCKS, pass->count, sheaf_blocks(spectra->lines, NEIGHBOURING_BLOCKS * SQUARE));
    const int threads =
        sheaf_min(sheaf_round_up(sheaf_ceil_div(fft.length, line_fft::WIDEST), SHEAF_WARP), MOST_THREADS / SQUARE);
    return launch(device, columns_kernel<FILTERS>, blocks, dim3(threads, SQUARE), columns_bytes(fft), *pass, *spectra,
                  fft);
}

extern "C" const sheaf_fused_ops sheaf_fused_cuda = {
    make_plan, arrange, pass_over_rows, settle, transform_columns<true>, transform_columns<false>};
