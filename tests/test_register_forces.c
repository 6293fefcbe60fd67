/* Registration's filters and forces against their definitions in float64, at sizes that no tile divides. */
#include "kernels/register/flow_steps.h"
#include "kernels/register/stages.h"
#include "tests/unit.h"

#include <stdlib.h>

enum { X = 37, Y = 19, Z = 13, VOXELS = X * Y * Z, BINS = 128 };

static const int SIZE[] = {X, Y, Z};

typedef struct {
    sheaf_device *device;
    sheaf_pool pool;
    sheaf_registrar *registrar;
    float fixed[VOXELS], moving[VOXELS], fetched[3 * VOXELS];
    uint8_t mask[VOXELS];
    double f[VOXELS], w[VOXELS];
} trial;

static int set_up(void **state)
{
    const sheaf_registration_settings settings = {.radius = 2, .levels = 1, .shrinks = {1}, .iterations = {1}};
    const sheaf_lattice lattice = {{X, Y, Z}, SHEAF_IDENTITY};
    trial *own = *state = calloc(1, sizeof *own);
    sheaf_registrar_room room = {0};
    for (int index = 0; index < VOXELS; index++) {
        const sheaf_site site = sheaf_site_in_line(SIZE, (sheaf_index){0, index / X, index % X});
        const double phase = 0.31 * site.along[0] + 0.23 * site.along[1], height = cos(0.4 * site.along[2]),
                     noise = 0.05 * (sin(1e3 * phase + index) + sin(0.7 * index * index));
        own->f[index] = own->fixed[index] = (float)(0.5 + 0.4 * sin(phase) * height);
        own->w[index] = own->moving[index] =
            (float)(0.5 - 0.3 * sin(phase + 0.4) * height + 0.08 * sin(0.5 * site.along[1]) + noise);
        own->mask[index] = site.along[0] > 3;
    }
    assert_ok(sheaf_device_open(sheaf_card_count() ? SHEAF_CUDA : SHEAF_CPU, 0, 2, &own->device));
    sheaf_registrar_make_room(own->device, &settings, &lattice, &lattice, &room);
    assert_ok(sheaf_registrar_create(own->device, &settings, room, &own->registrar));
    sheaf_registrar *registrar = own->registrar;
    own->pool.device = own->device;
    registrar->fixed.scan = registrar->moving.scan = (sheaf_scan){lattice, .facts = {0, 1, VOXELS}};
    SHEAF_POOL_COPY(&own->pool, &registrar->fixed.scan.values, own->fixed, VOXELS);
    SHEAF_POOL_COPY(&own->pool, &registrar->fixed.scan.mask, own->mask, VOXELS);
    SHEAF_POOL_COPY(&own->pool, &registrar->moving.scan.values, own->moving, VOXELS);
    SHEAF_POOL_COPY(&own->pool, &registrar->field, own->fetched, 3 * VOXELS);
    SHEAF_POOL_NEW(&own->pool, &registrar->spare, 3 * VOXELS);
    assert_ok(own->pool.status);
    assert_ok(sheaf_registrar_pair(registrar, 1, SHEAF_IDENTITY));
    return 0;
}

static int tear_down(void **state)
{
    trial *own = *state;
    sheaf_registrar_destroy(own->registrar);
    sheaf_pool_release(&own->pool);
    sheaf_device_close(own->device);
    free(own);
    return 0;
}

static const float *fetch(trial *own, const float *values, int64_t count)
{
    assert_ok(sheaf_device_copy_now(own->device, own->fetched, values, count * (int64_t)sizeof *values));
    return own->fetched;
}

static double blurred(const sheaf_blur *blur, const double *values, int index)
{
    const int reach = blur->radius;
    double sum = 0;
    for (int dz = -reach; dz <= reach; dz++)
        for (int dy = -reach; dy <= reach; dy++)
            for (int dx = -reach; dx <= reach; dx++) {
                const int x = index % X + dx, y = index / X % Y + dy, z = index / (X * Y) + dz;
                if (blur->repeats_border || (x >= 0 && x < X && y >= 0 && y < Y && z >= 0 && z < Z))
                    sum += (double)blur->weights[0][abs(dx)] * blur->weights[1][abs(dy)] * blur->weights[2][abs(dz)] *
                           values[(sheaf_clamp(z, 0, Z - 1) * Y + sheaf_clamp(y, 0, Y - 1)) * X +
                                  sheaf_clamp(x, 0, X - 1)];
            }
    return sum;
}

/* Not divided by the count. */
static double correlation(const trial *own)
{
    static double products[3][VOXELS];
    sheaf_blur box = {0};
    double sum = 0;
    for (int axis = 0; axis < 3; axis++)
        sheaf_blur_box(&box, axis, 2);
    for (int index = 0; index < VOXELS; index++) {
        products[0][index] = own->f[index] * own->f[index];
        products[1][index] = own->w[index] * own->w[index];
        products[2][index] = own->f[index] * own->w[index];
    }
    for (int index = 0; index < VOXELS; index++) {
        const double f = blurred(&box, own->f, index), w = blurred(&box, own->w, index);
        sum +=
            own->mask[index] * pow(blurred(&box, products[2], index) - f * w, 2) /
            ((blurred(&box, products[0], index) - f * f + 1e-5) * (blurred(&box, products[1], index) - w * w + 1e-5));
    }
    return sum;
}

enum { REACH = 12, SIDE = BINS + 2 * REACH };

typedef struct {
    double joint[SIDE][SIDE], marginals[2][SIDE], count;
    double gains[SIDE][SIDE]; /* the metric's derivative by each cell */
} parzen;

/* Adds a voxel to the estimate, with no binning, and returns its derivative by the gains. */
static double spread(const trial *own, int index, parzen *table)
{
    const double f = (BINS - 1) * own->f[index] + REACH, w = (BINS - 1) * own->w[index] + REACH;
    double pull = 0;
    for (int a = (int)f - REACH + 1; own->mask[index] && a <= f + REACH; a++)
        for (int b = (int)w - REACH + 1; b <= w + REACH; b++) {
            const double weight = exp(-((a - f) * (a - f) + (b - w) * (b - w)) / 8) / (8 * M_PI);
            table->joint[a][b] += weight, table->marginals[0][a] += weight, table->marginals[1][b] += weight;
            table->count += weight;
            pull += table->gains[a][b] * weight * (b - w) / 4 * (BINS - 1);
        }
    return pull;
}

/* Times the count. `least` is the density that tames the pull of rare cells. */
static double dependence(const trial *own, bool bhattacharyya, double least, double *pulls)
{
    static parzen table;
    double sum = 0, columns[SIDE] = {0};
    memset(&table, 0, sizeof table);
    for (int index = 0; index < VOXELS; index++)
        spread(own, index, &table);
    for (int cell = 0; cell < SIDE * SIDE; cell++) {
        const int a = cell / SIDE, b = cell % SIDE;
        const double joint = table.joint[a][b], apart = table.marginals[0][a] * table.marginals[1][b] / table.count;
        if (joint == 0)
            continue;
        table.gains[a][b] = bhattacharyya ? -sqrt(apart / (joint + least * table.count)) / 2 : log(joint / apart);
        columns[b] -= bhattacharyya ? sqrt(joint * apart) / table.marginals[1][b] / 2 : 0;
        sum += bhattacharyya ? -sqrt(joint * apart) : joint * table.gains[a][b];
    }
    for (int cell = 0; cell < SIDE * SIDE; cell++)
        table.gains[cell / SIDE][cell % SIDE] += columns[cell % SIDE];
    for (int index = 0; pulls && index < VOXELS; index++)
        pulls[index] = spread(own, index, &table);
    return sum;
}

static double definition(const trial *own, sheaf_metric metric)
{
    return metric == SHEAF_LNCC ? correlation(own) : dependence(own, metric == SHEAF_BHATTACHARYYA, 0, NULL);
}

/* Central differences along the pulls, and along them with every third voxel left out. */
static void check_slopes(trial *own, sheaf_metric metric, const double *pulls, double tolerance)
{
    const double step = 1e-7;
    for (int thinned = 0; thinned < 2; thinned++) {
        double claimed = 0, slope = 0;
        for (int sign = -1; sign <= 1; sign += 2) {
            for (int index = 0; index < VOXELS; index++) {
                const double direction = thinned && index % 3 == 0 ? 0 : pulls[index];
                own->w[index] = own->moving[index] + sign * step * direction;
                claimed += direction * pulls[index] / 2;
                assert_true(own->mask[index] || pulls[index] == 0);
            }
            slope += sign * definition(own, metric) / (2 * step);
        }
        assert_near(slope / claimed, 1, tolerance);
    }
}

static const float *measured_pulls(trial *own, sheaf_metric metric, double tolerance)
{
    sheaf_score score;
    assert_ok(sheaf_metric_measure(own->registrar, metric, BINS, &score));
    assert_int_equal(score.count, (X - 4) * Y * Z);
    assert_near(sheaf_score_metric(score) * (double)score.count / definition(own, metric), 1, tolerance);
    return fetch(own, own->registrar->pairing.pull, VOXELS);
}

static void pull_of_local_correlation(void **state)
{
    const float *measured = measured_pulls(*state, SHEAF_LNCC, 1e-5);
    double pulls[VOXELS];
    for (int index = 0; index < VOXELS; index++)
        pulls[index] = measured[index];
    check_slopes(*state, SHEAF_LNCC, pulls, 1e-4);
}

/* The table stands in for the estimate's own derivative. */
static void check_table(trial *own, sheaf_metric metric, double least_cosine)
{
    const float *measured = measured_pulls(own, metric, 0.01);
    double pulls[VOXELS], product = 0, squares[2] = {0};
    dependence(own, metric == SHEAF_BHATTACHARYYA, 0, pulls);
    check_slopes(own, metric, pulls, 1e-4);
    dependence(own, metric == SHEAF_BHATTACHARYYA, 4e-6, pulls);
    for (int index = 0; index < VOXELS; index++)
        product += pulls[index] * measured[index], squares[0] += pow(pulls[index], 2),
            squares[1] += pow(measured[index], 2);
    assert_near(product / sqrt(squares[0] * squares[1]), 1, 1 - least_cosine);
}

static void pull_of_mutual_information(void **state)
{
    check_table(*state, SHEAF_MI, 0.998);
}

static void pull_of_bhattacharyya(void **state)
{
    check_table(*state, SHEAF_BHATTACHARYYA, 0.99);
}

static const double SIGMAS[] = {0, 0.4, 0.7, 1, 1.5, 3};

/* With no velocity, the elastic step is a blur of the field. */
static void blurs_of_every_radius_and_border(void **state)
{
    trial *own = *state;
    sheaf_registrar *registrar = own->registrar;
    float *still = registrar->velocity;
    const sheaf_flow flow = {registrar->pairing, {still, still, still}, .floor = 1, .score = registrar->scores};
    assert_ok(own->device->ops->clear(own->device, still, sizeof own->moving));
    assert_ok(own->device->ops->clear(own->device, registrar->scores, sizeof(sheaf_score)));
    assert_ok(sheaf_device_copy_now(own->device, registrar->pairing.field[2], own->moving, sizeof own->moving));
    for (int choice = 0; choice < 2 * SHEAF_COUNT(SIGMAS); choice++) {
        sheaf_blur blur = sheaf_registrar_blur(registrar, registrar->scores);
        blur.repeats_border = choice % 2;
        for (int axis = 0; axis < 3; axis++)
            sheaf_blur_gaussian(&blur, axis, SIGMAS[choice / 2] * (1 - 0.1 * axis));
        assert_ok(sheaf_flow_elastic(own->device, &flow, &blur));
        const float *fetched = fetch(own, registrar->pairing.spare[2], VOXELS);
        for (int index = 0; index < VOXELS; index += blur.radius + 1)
            assert_true(fabs(fetched[index] - blurred(&blur, own->w, index)) < 1e-6);
    }
}

static void a_plain_velocity_is_the_blurred_force(void **state)
{
    static double forces[VOXELS];
    trial *own = *state;
    sheaf_registrar *registrar = own->registrar;
    float *velocity = registrar->velocity;
    const sheaf_flow flow = {registrar->pairing, {velocity, velocity + VOXELS, velocity + 2 * (int64_t)VOXELS}};
    assert_ok(sheaf_device_copy_now(own->device, flow.pairing.pull, own->fixed, sizeof own->fixed));
    assert_ok(sheaf_device_copy_now(own->device, flow.pairing.warped, own->moving, sizeof own->moving));
    for (int choice = 0; choice < 3 * SHEAF_COUNT(SIGMAS); choice++) {
        const int along = choice % 3;
        sheaf_blur blur = sheaf_registrar_blur(registrar, registrar->scores);
        for (int axis = 0; axis < 3; axis++)
            sheaf_blur_gaussian(&blur, axis, SIGMAS[choice / 3] * (1 - 0.1 * axis));
        for (int index = 0; index < VOXELS; index++) {
            const sheaf_site site = sheaf_site_in_line(SIZE, (sheaf_index){0, index / X, index % X});
            forces[index] =
                own->f[index] / 2 *
                (own->w[sheaf_neighbour(SIZE, site, along, true)] - own->w[sheaf_neighbour(SIZE, site, along, false)]);
        }
        assert_ok(sheaf_flow_fluid(own->device, &flow, &blur));
        const float *fetched = fetch(own, flow.velocity[along], VOXELS);
        for (int index = 0; index < VOXELS; index += 2 * blur.radius + 1)
            assert_true(fabs(fetched[index] - blurred(&blur, forces, index)) < 1e-6);
    }
}

/* By the spare field, so at the end of an elastic step. */
static void assert_is_warped(trial *own)
{
    static float left[VOXELS];
    sheaf_pairing pairing = own->registrar->pairing;
    memcpy(left, fetch(own, pairing.warped, VOXELS), sizeof left);
    memcpy(pairing.field, pairing.spare, sizeof pairing.field);
    assert_ok(sheaf_pairing_warp(own->device, &pairing, sheaf_extent_of(SIZE)));
    const float *expected = fetch(own, pairing.warped, VOXELS);
    for (int index = 0; index < VOXELS; index++)
        assert_true(fabsf(left[index] - expected[index]) < 1e-5);
}

/* u(x) = Kx, so that d + u(x + d) = d + K(x + d) away from the border. */
static void a_step_is_composed_onto_the_field(void **state)
{
    static const float velocity[] = {3, -4, 0},
                       slopes[3][3] = {{0.1f, 0, 0.02f}, {-0.05f, 0.2f, 0}, {0.03f, 0.07f, -0.1f}};
    trial *own = *state;
    sheaf_registrar *registrar = own->registrar;
    sheaf_flow flow = {registrar->pairing, .step = 0.5f, .floor = 1, .score = registrar->scores, sheaf_bounds_of(SIZE)};
    sheaf_blur none = sheaf_registrar_blur(registrar, registrar->scores);
    assert_ok(sheaf_device_copy_now(own->device, registrar->scores, &(sheaf_score){.peak = sheaf_float_bits(25)},
                                    sizeof(sheaf_score)));
    for (int64_t axis = 0; axis < 3; axis++) {
        sheaf_blur_gaussian(&none, (int)axis, 0);
        for (int index = 0; index < VOXELS; index++) {
            const sheaf_site site = sheaf_site_in_line(SIZE, (sheaf_index){0, index / X, index % X});
            own->fetched[index] = velocity[axis];
            own->fetched[VOXELS + index] = 0;
            for (int other = 0; other < 3; other++)
                own->fetched[VOXELS + index] += slopes[axis][other] * (float)site.along[other];
        }
        flow.velocity[axis] = registrar->velocity + axis * VOXELS;
        assert_ok(sheaf_device_copy_now(own->device, flow.velocity[axis], own->fetched, sizeof own->moving));
        assert_ok(
            sheaf_device_copy_now(own->device, flow.pairing.field[axis], own->fetched + VOXELS, sizeof own->moving));
    }
    /* A card has other ways for other radii, though the weights there are 0. */
    for (; none.radius <= SHEAF_WIDEST_BLUR; none.radius++) {
        assert_ok(own->device->ops->clear(own->device, registrar->spare, 3 * (int64_t)sizeof own->moving));
        assert_ok(sheaf_flow_elastic(own->device, &flow, &none));
        for (int axis = 0; axis < 3; axis++) {
            const double expected =
                velocity[axis] / 10 + slopes[axis][0] * 33.3 + slopes[axis][1] * 16.6 + slopes[axis][2] * 5;
            assert_true(fabs(fetch(own, flow.pairing.spare[axis], VOXELS)[sheaf_site_of(SIZE, 33, 17, 5).index] -
                             expected) < 1e-5);
        }
        assert_is_warped(own);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(pull_of_local_correlation, set_up, tear_down),
        cmocka_unit_test_setup_teardown(pull_of_mutual_information, set_up, tear_down),
        cmocka_unit_test_setup_teardown(pull_of_bhattacharyya, set_up, tear_down),
        cmocka_unit_test_setup_teardown(blurs_of_every_radius_and_border, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_plain_velocity_is_the_blurred_force, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_step_is_composed_onto_the_field, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
