/* Each line of a lines_cpu.c against its step's body, at lengths on both sides of a vector and of a block. */
#include "kernels/destripe/pixel_steps.h"
#include "kernels/device/random.h"
#include "kernels/lgcp/likelihood_steps.h"
#include "kernels/match/arc_steps.h"
#include "kernels/match/hive_steps.h"
#include "kernels/match/vertex_steps.h"
#include "kernels/register/density_steps.h"
#include "kernels/register/flow_steps.h"
#include "kernels/tomo/cleaning_steps.h"
#include "kernels/tomo/ring_steps.h"
#include "tests/unit.h"

enum { ROOM = 1 << 19, PLANES = 3, LINES = 5, GAP = 4 };

static const int LENGTHS[] = {1, 2, 3, 8, 17, 64, 259};

/* All that a step may write, as it was, and as the body left it. A gap after each array shows a stray store. */
static _Alignas(64) float memory[ROOM], before[ROOM], expected[ROOM];
static int64_t used;
static bool is_padding[ROOM]; /* of a structure, which a store may fill with anything */
static sheaf_random stream;

#define EACH_LENGTH(length)                                                                                            \
    for (int turn = 0, (length); used = 0, turn < SHEAF_COUNT(LENGTHS) && ((length) = LENGTHS[turn]); turn++)

#define EACH_PLACE(at, extent)                                                                                         \
    for (sheaf_index at = {0}; (at).plane < (extent).planes; (at).plane++)                                             \
        for ((at).line = 0; (at).line < (extent).lines; (at).line++)                                                   \
            for ((at).column = 0; (at).column < (extent).columns; (at).column++)

#define assert_line_is_body(name, work, extent, tolerance)                                                             \
    do {                                                                                                               \
        const size_t bytes = (size_t)used * sizeof(float);                                                             \
        memcpy(before, memory, bytes);                                                                                 \
        EACH_PLACE (at, extent)                                                                                        \
            name##_at(work, at);                                                                                       \
        memcpy(expected, memory, bytes);                                                                               \
        memcpy(memory, before, bytes);                                                                                 \
        assert_ok(name(&(sheaf_device){.kind = SHEAF_CPU, .threads = 1}, work, extent));                               \
        assert_memory_not_equal(expected, before, bytes);                                                              \
        assert_as_expected(tolerance);                                                                                 \
    } while (0)

static void assert_as_expected(double tolerance)
{
    for (int64_t index = 0; index < used; index++)
        if (!is_padding[index] && sheaf_float_bits(memory[index]) != sheaf_float_bits(expected[index]))
            assert_near(memory[index], expected[index], tolerance * fmax(fabsf(expected[index]), 1));
}

static double uniform(double low, double high)
{
    return low + (high - low) * sheaf_random_uniform(&stream).first;
}

static float *noise(int64_t count, double low, double high)
{
    float *values = memory + used;
    used += sheaf_round_up(count, GAP) + GAP;
    assert_true(used <= ROOM);
    for (float *value = values; value < memory + used; value++)
        *value = (float)uniform(low, high), is_padding[value - memory] = false;
    return values;
}

/* Puts a value in about one place of twenty. */
static float *spoilt(float *values, int64_t count, float value)
{
    for (int64_t index = 0; index < count; index++)
        values[index] = uniform(0, 20) < 1 ? value : values[index];
    return values;
}

static sheaf_tallies fresh_tallies(void)
{
    return sheaf_tallies_in((int64_t *)noise(2 * (int64_t)SHEAF_TALLIES, 0, 0), 0);
}

static void correction(void **state)
{
    (void)state;
    for (int kind = 0; kind < 4 * SHEAF_TYPE_COUNT; kind++)
        EACH_LENGTH (length) {
            const sheaf_slab from = sheaf_sinogram_slab(PLANES, LINES + 1, length),
                             to = sheaf_image_slab(PLANES, LINES, length);
            const sheaf_type type = kind / 4;
            const int64_t count = sheaf_slab_elements(from), pixels = (int64_t)PLANES * length;
            float *counts = noise(2 * count, 0, 0), *responses = spoilt(noise(2 * pixels, 1, 9), 2 * pixels, NAN);
            for (int64_t index = 0; index < count; index++)
                sheaf_element_store(counts, type, index, index % 23 == 7 ? -INFINITY : uniform(0, 100));
            const sheaf_correction work = {
                {counts, type, from, kind & 1 ? (sheaf_response *)responses : NULL, kind & 2},
                1,
                kind & 2,
                noise(count, 0, 1),
                to,
                fresh_tallies()};
            assert_line_is_body(sheaf_correct, &work, sheaf_slab_extent(to), 0);
        }
}

static void zingers(void **state)
{
    (void)state;
    for (int kind = 0; kind < 6; kind++)
        EACH_LENGTH (length) {
            const sheaf_slab slab = sheaf_sinogram_slab(PLANES, LINES, length);
            const int64_t count = sheaf_slab_elements(slab);
            const sheaf_zingers work = {noise(count, 0, 1), noise(count, 0, 1), slab, kind % 2 ? 1 : -1, 0.3f,
                                        1 + kind / 2,       fresh_tallies()};
            assert_line_is_body(sheaf_remove_zingers, &work, sheaf_slab_extent(slab), 0);
        }
}

static void binning(void **state)
{
    (void)state;
    for (int kind = 0; kind < 6; kind++)
        EACH_LENGTH (length) {
            const int rows = 1 + kind % 2, columns = 1 + kind % 3;
            const sheaf_slab from = sheaf_sinogram_slab(PLANES * rows, LINES, length * columns + 1),
                             to = sheaf_sinogram_slab(PLANES, LINES, length);
            const sheaf_binning work = {noise(sheaf_slab_elements(from), -2, 1), from, 1, {rows, columns}, kind < 4,
                                        noise(sheaf_slab_elements(to), 0, 1),    to};
            assert_line_is_body(sheaf_bin, &work, sheaf_slab_extent(to), 0);
        }
}

static sheaf_median median_of(int across, int width)
{
    const int64_t count = (int64_t)40 * across;
    return (sheaf_median){spoilt(noise(count, 0, 1), count, 0.5f), noise(count, 0, 1), 40, across, width, 25};
}

static void medians(void **state)
{
    (void)state;
    EACH_LENGTH (length) {
        const sheaf_extent extent = {1, 2, length};
        const sheaf_median works[] = {median_of(length, 3), median_of(length, 61),
                                      median_of(length, SHEAF_WIDEST_RING)};
        assert_line_is_body(sheaf_median_within_21, works, extent, 0);
        assert_line_is_body(sheaf_median_within_61, works + 1, extent, 0);
        assert_line_is_body(sheaf_median_of_any_width, works + 2, extent, 0);
    }
}

static void volumes(void **state)
{
    (void)state;
    static const sheaf_image_state states[] = {{SHEAF_SOLVING}, {SHEAF_AT_REST}};
    for (int free_boundary = 0; free_boundary < 2; free_boundary++)
        EACH_LENGTH (length) {
            sheaf_stripe_pixels work = {
                {.gain = 0.7f, .relaxation = 1.5f, .states = states, .pitch = length + 2},
                {false, free_boundary, {PLANES, LINES, length}, {PLANES, LINES + 1, length + 2}, {0.5f, 1, 2}}};
            const int64_t count = 2 * sheaf_voxels(work.grid.image);
            const sheaf_extent extent = {2, PLANES * LINES, length};
            work.pass.stride = sheaf_voxels(work.grid.size);
            work.pass.images = spoilt(noise(count, 0, 1), count, NAN);
            work.pass.dual = (sheaf_pair *)noise(3 * count, -1, 1);
            work.pass.stripes = noise(2 * work.pass.stride, 0, 1);
            work.pass.divergence = noise(2 * work.pass.stride, 0, 1);
            assert_line_is_body(sheaf_volume_advance, &work, extent, 1e-6);
            assert_line_is_body(sheaf_volume_diverge, &work, extent, 1e-6);
        }
}

static sheaf_pairing pairing_of(int length)
{
    const int64_t count = (int64_t)length * LINES * LINES;
    return (sheaf_pairing){{length, LINES, LINES},
                           {length, LINES, LINES},
                           {{0.9f, 0.1f, 0, 0.2f}, {0, 1, 0.1f, -0.3f}, {0, 0, 1.1f, 0}},
                           .moving_masked = true,
                           noise(count, -0.1, 1),
                           noise(count, -0.1, 1),
                           noise(count, -0.1, 1),
                           noise(count, -1, 1),
                           {noise(count, -2, 2), noise(count, -2, 2), noise(count, -2, 2)}};
}

static void warps_and_pulls(void **state)
{
    (void)state;
    EACH_LENGTH (length) {
        sheaf_density work = {pairing_of(length), .bins = 16, .pulls = noise(256, -1, 1)};
        const sheaf_extent pulled = {1, (int)sheaf_ceil_div(LINES, SHEAF_PULLED_PLANES), length * LINES};
        assert_line_is_body(sheaf_density_pull, &work, pulled, 1e-6);
        assert_line_is_body(sheaf_pairing_warp, &work.pairing, sheaf_extent_of(work.pairing.size), 1e-6);
        work.pairing.field[0] = NULL;
        assert_line_is_body(sheaf_pairing_warp, &work.pairing, sheaf_extent_of(work.pairing.size), 1e-6);
    }
}

static void moments(void **state)
{
    (void)state;
    EACH_LENGTH (length) {
        const sheaf_leverage work = {pairing_of(length), {1.5f, 2.25f, 0.75f}};
        const sheaf_extent starts = {12, LINES * LINES, 1};
        EACH_PLACE (at, starts) {
            double sum = 0;
            for (int column = 0; column < length; column++)
                sum += sheaf_force_moments_at(&work, sheaf_in_column(at, column));
            assert_near(sheaf_force_moments_line(&work, at, length), sum, 1e-6 * length * length);
        }
    }
}

static sheaf_quad *quads_of(const sheaf_lgcp *work, int64_t count)
{
    const int slots = SHEAF_QUAD * work->quads;
    float *values = noise(count * slots, -1, 1);
    for (int64_t index = 0; index < count * slots; index++)
        values[index] = index % slots <= work->fields ? values[index] : 0;
    return (sheaf_quad *)values;
}

static void masses(void **state)
{
    (void)state;
    int places[259];
    for (int cell = 0; cell < SHEAF_COUNT(places); cell++)
        places[cell] = 2 * cell;
    for (int fields = 0; fields <= SHEAF_MOST_FIELDS; fields += 3)
        EACH_LENGTH (length) {
            const int64_t values = (int64_t)(1 + fields) * length;
            sheaf_lgcp work = {fields,           .plane_modes = length,
                               .cells = length,  .quads = 1 << (fields > 3) << (fields > 7),
                               .places = places, .groups = 66,
                               .bundles = 17,    .chunks = (int)sheaf_ceil_div(length, SHEAF_LGCP_CHUNK)};
            const sheaf_extent tasks = {1, 2, SHEAF_LGCP_RUN}, cells = {1, 3, SHEAF_LGCP_RUN};
            work.exponents = quads_of(&work, length);
            work.rows = quads_of(&work, (int64_t)work.bundles * SHEAF_LGCP_BUNDLE);
            work.chunk_sums = noise((int64_t)work.bundles * SHEAF_LGCP_BUNDLE * work.chunks, 0, 1);
            work.counts = noise(values, 0, 1);
            work.residuals = noise(values, 0, 1);
            work.spectra = (sheaf_pair *)noise(2 * values, 0, 1);
            assert_line_is_body(sheaf_lgcp_integrate, &work, tasks, 2e-6);
            if (work.quads == 1)
                assert_line_is_body(sheaf_lgcp_residuals_of_few, &work, cells, 1e-4);
            else
                assert_line_is_body(sheaf_lgcp_residuals_of_many, &work, cells, 1e-4);
        }
}

enum { VERTICES = 70, ARCS = 333, WANTED = 5, MOST_EDGES = 264 };

/* Of about half of the vertices. */
static uint32_t *vertex_set(void)
{
    uint32_t *set = (uint32_t *)noise(sheaf_runs_of(VERTICES), 0, 0);
    for (int vertex = 0; vertex < VERTICES; vertex++)
        if (uniform(0, 2) < 1)
            sheaf_set_add(set, vertex);
    return set;
}

static sheaf_tally *empty_tallies(int64_t count)
{
    _Static_assert(sizeof(sheaf_tally) == sizeof(float[4]), "three floats, and padding");
    float *values = noise(4 * count, 0, 0);
    for (int64_t index = 0; index < count; index++)
        is_padding[values - memory + 4 * index + 3] = true;
    return (sheaf_tally *)values;
}

static sheaf_messages messages_of(int edges)
{
    static int32_t near[ARCS], far[ARCS], rows[ARCS], ends[SHEAF_SIDES][MOST_EDGES];
    const int pitch = sheaf_pattern_pitch(edges);
    const int64_t table = (int64_t)VERTICES * SHEAF_SIDES * pitch;
    for (int arc = 0; arc < ARCS; arc++) { /* the first vertices have more arcs than a run */
        near[arc] = (int32_t)(VERTICES * pow((double)arc / ARCS, 4));
        far[arc] = (int32_t)uniform(0, arc % 2 ? VERTICES : 2);
        rows[arc] = ARCS - 1 - arc;
    }
    for (int edge = 0; edge < MOST_EDGES; edge++)
        ends[SHEAF_SOURCE][edge] = (int32_t)uniform(0, WANTED), ends[SHEAF_TARGET][edge] = edge % WANTED;
    return (sheaf_messages){
        {.vertices = VERTICES, ARCS, {{near, far, rows, .linked = vertex_set()}, {near, far, .linked = vertex_set()}}},
        {{{WANTED, SHEAF_QUAD + edges}, {ends[SHEAF_SOURCE], ends[SHEAF_TARGET]}}},
        .first = SHEAF_QUAD,
        pitch,
        .vertex_costs = noise((int64_t)VERTICES * WANTED, 0, 9),
        noise((int64_t)VERTICES * WANTED, 9, 12),
        noise((int64_t)ARCS * pitch, 0, 9),
        noise(table, -9, 9),
        noise(table, 0, 9),
        (sheaf_message_bounds *)noise(4 * (int64_t)pitch, -5, 0),
        empty_tallies(sheaf_runs_of(VERTICES) * (2 * pitch + WANTED)),
        .reweighting = 0.5f};
}

static void messages(void **state)
{
    (void)state;
    EACH_LENGTH (length) {
        sheaf_messages work = messages_of(length);
        const sheaf_extent runs = sheaf_flat_extent(sheaf_carrier_count(&work));
        assert_line_is_body(sheaf_send, &work, sheaf_flat_extent(sheaf_sender_count(&work)), 1e-6);
        for (work.side = 0; work.side < SHEAF_SIDES; work.side++)
            assert_line_is_body(sheaf_carry, &work, runs, 0);
    }
}

static void hive_messages(void **state)
{
    (void)state;
    static int32_t due[ARCS / SHEAF_RUN + 1];
    for (int round = SHEAF_OPENING; round <= SHEAF_OPENING + 1; round++)
        EACH_LENGTH (length) {
            sheaf_messages work = messages_of(length);
            const int64_t runs = sheaf_runs_of(VERTICES), columns = sheaf_tally_columns(&work);
            for (int run = 0; run < SHEAF_COUNT(due); run++)
                due[run] = SHEAF_OPENING + run % 2;
            work.hive = true, work.side = SHEAF_TARGET, work.round = round, work.due = due;
            work.departures = (sheaf_log_sum *)noise(2 * (int64_t)VERTICES * work.pitch, 1, 5);
            work.stirred = vertex_set(), work.surveyed = vertex_set(), work.offering = vertex_set();
            work.survey = (sheaf_tally *)noise(4 * columns, 1, 5);
            assert_line_is_body(sheaf_tally_stirred, &work, sheaf_flat_extent(runs * columns), 1e-6);
            assert_line_is_body(sheaf_make_offers, &work, sheaf_flat_extent(runs * work.pitch), 1e-6);
            assert_line_is_body(sheaf_carry, &work, sheaf_flat_extent(sheaf_carrier_count(&work)), 0);
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(correction),    cmocka_unit_test(zingers), cmocka_unit_test(binning),
        cmocka_unit_test(medians),       cmocka_unit_test(volumes), cmocka_unit_test(warps_and_pulls),
        cmocka_unit_test(moments),       cmocka_unit_test(masses),  cmocka_unit_test(messages),
        cmocka_unit_test(hive_messages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
