/* The point process's spectrum, gradient and integrator. */
#include "tests/lgcp_trial.h"
#include "tests/unit.h"

#include <omp.h>
#include <stdlib.h>
#include <unistd.h>

/* `line` is the arguments of sheaf lgcp. */
static lgcp_trial *begin(char *line)
{
    lgcp_trial *given = calloc(1, sizeof *given);
    sheaf_device *device = NULL;
    char *words[64];
    int count = 0;
    assert_non_null(given);
    while (line)
        words[count++] = strsep(&line, " ");
    assert_ok(sheaf_device_open(sheaf_card_count() ? SHEAF_CUDA : SHEAF_CPU, 0, omp_get_max_threads(), &device));
    assert_ok(lgcp_trial_begin(given, device, count, words));
    return given;
}

static void end(lgcp_trial *given)
{
    lgcp_trial_end(given);
    sheaf_device_close(given->worker.device);
    free(given);
}

static int64_t spectrum_bytes(const lgcp_trial *given)
{
    return given->dynamics.space.modes * (int64_t)sizeof(sheaf_pair);
}

/* For the caller to free. */
static sheaf_pair *download(const lgcp_trial *given, const sheaf_pair *spectra)
{
    sheaf_pair *values = NULL;
    assert_ok(SHEAF_NEW(&values, given->dynamics.space.modes));
    assert_ok(sheaf_device_copy_now(given->worker.device, values, spectra, spectrum_bytes(given)));
    return values;
}

static void upload(const lgcp_trial *given, sheaf_pair *spectra, const sheaf_pair *values)
{
    assert_ok(sheaf_device_copy_now(given->worker.device, spectra, values, spectrum_bytes(given)));
}

/* A path of no steps is half a kick, so from rest it leaves the gradient in the momenta. */
static void find_gradient(lgcp_trial *given)
{
    const hmc_path path = {2, 0, 0, given->variances, given->position, given->momentum};
    memset(given->momentum, 0, sizeof given->momentum);
    assert_ok(lgcp_dynamics_place(&given->dynamics, given->position));
    assert_ok(
        given->worker.device->ops->clear(given->worker.device, given->dynamics.space.work.p, spectrum_bytes(given)));
    assert_ok(lgcp_dynamics_move(&given->dynamics, &path, (double[2]){0}));
}

static void spectrum_has_the_known_extremes(void **unused)
{
    (void)unused;
    static const double known[][3] = {{0.35, 5561.43, 3.3614e-4}, {1, 1059.97, 9.7334e-4}, {2, 354.801, 1.9880e-3}};
    const sheaf_torus tori[] = {{{100, 120, 100}, {2, 2, 2}, 1.9}, {{144, 192, 144}, {2, 2, 2}, 1.9}};
    for (int index = 0; index < 6; index++) {
        const sheaf_torus *torus = tori + index / 3;
        double *values = NULL, least = INFINITY, sum = 0;
        assert_ok(SHEAF_NEW(&values, sheaf_torus_octant(torus)));
        assert_ok(sheaf_spectrum(torus, known[index % 3][0], values, NULL));
        for (int64_t cell = 0; cell < sheaf_torus_cells(torus); cell++) {
            int64_t place = 0;
            for (int64_t axis = 0, rest = cell, stride = 1; axis < 3;
                 stride *= torus->size[axis] / 2 + 1, rest /= torus->size[axis++])
                place += stride * sheaf_min(rest % torus->size[axis], torus->size[axis] - rest % torus->size[axis]);
            least = fmin(least, values[place]), sum += values[place];
        }
        assert_near(values[0] / known[index % 3][1], 1, 1e-5);
        assert_near(least / known[index % 3][2], 1, 1e-4);
        assert_near(sum / (double)sheaf_torus_cells(torus), 1, 1e-10);
        free(values);
    }
}

/* The white noise of expected_gradient.txt, by SplitMix64. */
static float known_noise(uint64_t number)
{
    uint64_t hash = number * 0x9E3779B97F4A7C15;
    hash = (hash ^ hash >> 30) * 0xBF58476D1CE4E5B9;
    hash = (hash ^ hash >> 27) * 0x94D049BB133111EB;
    return (float)(sqrt(12) * ((double)((hash ^ hash >> 31) >> 11) * 0x1p-53 - 0.5));
}

/* Returns half its squares. */
static double rest_at_known_noise(const lgcp_trial *given)
{
    enum { X = 144, Y = 192, Z = 144, FIELDS = 3, CELLS = X * Y * Z };
    sheaf_device *device = given->worker.device;
    const lgcp_workspace *space = &given->dynamics.space;
    sheaf_fft *planes = NULL, *depth = NULL;
    float *noise = NULL;
    double energy = 0;
    assert_ok(SHEAF_NEW(&noise, 2 * space->modes));
    for (int64_t number = 0; number < (int64_t)FIELDS * CELLS; number++) {
        const double value = known_noise((uint64_t)number + 1);
        noise[((number % CELLS / X / Y * FIELDS + number / CELLS) * Y + number / X % Y) * (X + 2) + number % X] =
            (float)(value / sqrt(CELLS));
        energy += value * value / 2;
    }
    upload(given, space->resting, (sheaf_pair *)noise);
    assert_ok(device->ops->fft_create(device, &(sheaf_fft_shape){Z * FIELDS, 2, {Y, X}, true}, &planes));
    assert_ok(device->ops->fft_create(
        device, &(sheaf_fft_shape){FIELDS * space->work.plane_modes, 1, {Z}, .interleaved = true}, &depth));
    assert_ok(device->ops->fft_run(device, planes, (float *)space->resting, false));
    assert_ok(device->ops->fft_run(device, depth, (float *)space->resting, false));
    assert_ok(device->ops->wait(device));
    device->ops->fft_destroy(planes);
    device->ops->fft_destroy(depth);
    free(noise);
    return energy;
}

/* The inverse transform of a field's spectrum at one cell. */
static double value_at(const sheaf_lgcp *work, const sheaf_pair *spectra, int field, const int cell[3])
{
    const int *size = work->torus, width = size[0] / 2 + 1;
    double sum = 0;
    for (int z = 0; z < size[2]; z++)
        for (int mode = 0; mode < work->plane_modes; mode++) {
            const sheaf_pair value = spectra[(z * work->fields + field) * work->plane_modes + mode];
            const int x = mode % width, y = mode / width;
            const double phase =
                2 * M_PI *
                ((double)x * cell[0] / size[0] + (double)y * cell[1] / size[1] + (double)z * cell[2] / size[2]);
            sum += (x == 0 || x == width - 1 ? 1 : 2) * (value.x * cos(phase) - value.y * sin(phase));
        }
    return sum / sqrt((double)size[0] * size[1] * size[2]);
}

static void assert_block_near(const double *values, const double *known, int count)
{
    double largest = 0;
    for (int index = 0; index < count; index++)
        largest = fmax(largest, fabs(known[index]));
    for (int index = 0; index < count; index++)
        assert_near(values[index], known[index], 2e-5 * largest);
}

typedef struct {
    const char *effects;
    double log_posterior, beta[4], sigma[3], rho[3], gamma[3];
} known_gradient;

static void check_wm(const known_gradient *known)
{
    static const int cell[] = {33, 59, 54};
    const double position[] = {-12.5, -12.25, -0.125, 0.0625, 1.25, 1, 0.25, log(0.35), 0, log(2)};
    const char *data = getenv("SHEAF_DATA");
    char line[4 * PATH_MAX];
    if (!data) {
        assert_null(getenv("SHEAF_DATA_REQUIRED"));
        skip();
        return;
    }
    assert_int_equal(chdir(data), 0);
    snprintf(line, sizeof line,
             "lgcp/wm/foci.txt --mask lgcp/wm/mask.txt.gz --grid 70,88,69 --cell-size 2 --studies lgcp/wm/Z.txt "
             "--publications lgcp/wm/paper.txt "
             "--spatial 1,2,3 --global 4 --torus 144,192,144 --publication-effects %s",
             known->effects);
    lgcp_trial *given = begin(line);
    const double energy = rest_at_known_noise(given);
    memcpy(given->position, position, sizeof position);
    find_gradient(given);

    const lgcp_level *level = &given->dynamics.level;
    sheaf_pair *force = download(given, given->dynamics.space.work.p);
    double rho[3], gamma[3];
    for (int field = 0; field < 3; field++) {
        rho[field] = (given->momentum[7 + field] - 1) / exp(position[7 + field]); /* from log rho, with its Jacobian */
        gamma[field] = value_at(&given->dynamics.space.work, force, field, cell) -
                       known_noise(1 + cell[0] + 144 * (cell[1] + 192 * (cell[2] + 144 * (uint64_t)field)));
    }
    assert_near(level->field_energy, energy, 5);
    assert_near(level->log_posterior + level->field_energy - energy - log(0.35 * 2), known->log_posterior, 0.01);
    assert_block_near(given->momentum, known->beta, 4);
    assert_block_near(given->momentum + 4, known->sigma, 3);
    assert_block_near(rho, known->rho, 3);
    assert_block_near(gamma, known->gamma, 3);
    free(force);
    end(given);
}

static void gradient_on_wm_with_no_effects(void **unused)
{
    (void)unused;
    check_wm(&(known_gradient){"no",
                               -6000913.48679,
                               {-845.910010, -55.228416, -203.302975, -135.833075},
                               {-2529.419723, -964.317582, -740.788496},
                               {676.824250, 86.263492, -0.760951},
                               {-1.031336, 0.948709, -1.295933}});
}

static void gradient_on_wm_with_effects_integrated_out(void **unused)
{
    (void)unused;
    check_wm(&(known_gradient){"yes",
                               -6009302.13436,
                               {-154.735045, -5.832599, -75.571423, -33.530076},
                               {-1506.221434, -906.908516, -511.975363},
                               {49.548576, 79.089188, -0.347936},
                               {-0.274851, 0.953011, -1.296733}});
}

static double uniform(uint64_t element)
{
    return sheaf_random_uniform(&(sheaf_random){1, element}).first;
}

/* A window with cut cells, a raster, and so many ages that their integrals are interpolated. */
static lgcp_trial *begin_small(const char *spatial)
{
    char folder[] = "/tmp/sheaf-XXXXXX", line[256];
    assert_int_equal(chdir(mkdtemp(folder)), 0);
    FILE *points = fopen("points.csv", "w"), *raster = fopen("raster.csv", "w");
    assert_true(points && raster);
    fputs("study,publication,kind,odd,late,age,x,y\n", points);
    for (int point = 0; point < 900; point++)
        fprintf(points, "%d,%d,%c,%d,%d,%.4f,%.4f,%.4f\n", point / 3, point / 12, 'a' + point / 3 % 11 % 9,
                point / 3 % 2, point >= 600, 4 * uniform(point / 3) - 2, 11 * uniform(1000 + point),
                7 * pow(uniform(2000 + point), 2));
    fputs("x,y,height\n", raster);
    for (int node = 0; node < 12 * 8; node++)
        fprintf(raster, "%d,%d,%.3f\n", node % 12, node / 12, uniform(3000 + node));
    fclose(points), fclose(raster);
    snprintf(line, sizeof line,
             "points.csv --studies points.csv --window 0,11,0,7 --rasters raster.csv --phi 1.5,3 --spatial %s",
             spatial);
    lgcp_trial *given = begin(line);
    assert_int_equal(unlink("points.csv") | unlink("raster.csv") | rmdir(folder), 0);
    return given;
}

static const char *const small_designs[] = {"intercept,age", "kind,age", "intercept,age,odd,late",
                                            "age --global intercept", "none --global kind,age"};

/* From the definition, with the fields as the device has them. */
static double log_likelihood(const lgcp_trial *given)
{
    const lgcp_model *model = &given->model;
    const lgcp_design *design = &model->design;
    const int cells = model->domain.cells;
    double sum = 0, points[300] = {0}, expected[300] = {0};
    float g[SHEAF_MOST_FIELDS * 96];
    assert_ok(sheaf_device_copy_now(given->worker.device, g, given->dynamics.space.work.g,
                                    (int64_t)design->fields * cells * (int64_t)sizeof *g));
    for (int study = 0; study < model->corpus.count; study++)
        for (int cell = 0; cell < cells; cell++) {
            const int publication = model->corpus.studies[study].publication;
            double level = given->position[design->columns] * model->domain.rasters[cell];
            for (int column = 0; column < design->columns; column++)
                level +=
                    design->values[study * design->columns + column] *
                    (given->position[column] +
                     (column < design->fields ? given->position[design->columns + 1 + column] * g[column * cells + cell]
                                              : 0));
            for (int point = 3 * study; point < 3 * study + 3; point++)
                if (model->corpus.points[point].cell == cell)
                    sum += level, points[publication]++;
            expected[publication] += model->domain.volumes[cell] * exp(level);
        }
    for (int publication = 0; publication < model->corpus.publications.count; publication++)
        sum -= (10 + points[publication]) * log(10 + expected[publication]);
    return sum;
}

static void log_posterior_follows_its_definition(void **unused)
{
    (void)unused;
    for (int design = 0; design < SHEAF_COUNT(small_designs); design++) {
        lgcp_trial *given = begin_small(small_designs[design]);
        double prior = 0;
        for (int index = 0; index < lgcp_parameters_of(&given->model, LGCP_RHO).first; index++)
            prior -= pow(given->position[index], 2) / 2000;
        assert_ok(lgcp_dynamics_place(&given->dynamics, given->position));
        assert_near(given->dynamics.level.log_posterior + given->dynamics.level.field_energy - prior,
                    log_likelihood(given), 1e-3);
        end(given);
    }
}

static void gradient_matches_differences(void **unused)
{
    (void)unused;
    for (int design = 0; design < SHEAF_COUNT(small_designs); design++) {
        lgcp_trial *given = begin_small(small_designs[design]);
        find_gradient(given);
        for (int index = 0; index < given->model.parameter_count; index++) {
            double difference = 0;
            for (int side = -1; side <= 1; side += 2) {
                given->position[index] += side * 0.005;
                assert_ok(lgcp_dynamics_place(&given->dynamics, given->position));
                difference += side * given->dynamics.level.log_posterior / 0.01;
                given->position[index] -= side * 0.005;
            }
            assert_near(given->momentum[index], difference, 0.02 + 1e-3 * fabs(difference));
        }
        end(given);
    }
}

/* From the resting state, with the same momenta each time. */
static double energy_error(lgcp_trial *given, double step, int steps)
{
    const hmc_target target = lgcp_dynamics_target(&given->dynamics);
    double energies[2];
    lgcp_start_position(&given->model, 0, 0, given->position);
    for (int index = 0; index < given->model.parameter_count; index++)
        given->momentum[index] = 30 * (uniform(index) - 0.5);
    assert_ok(lgcp_dynamics_place(&given->dynamics, given->position));
    assert_ok(target.follow(target.self,
                            &(hmc_path){step, steps, 0, given->variances, given->position, given->momentum}, energies));
    return energies[1] - energies[0];
}

static void halving_the_step_quarters_the_error(void **unused)
{
    (void)unused;
    lgcp_trial *given = begin_small(small_designs[0]);
    assert_near(energy_error(given, 0.02, 10) / energy_error(given, 0.01, 20), 4, 0.2);
    end(given);
}

static void a_reversed_path_returns(void **unused)
{
    (void)unused;
    lgcp_trial *given = begin_small(small_designs[0]);
    const int count = given->model.parameter_count;
    double start[HMC_MOST_SCALARS];
    lgcp_start_position(&given->model, 0, 0, start);
    given->variances[count - 1] = 1; /* so that it bounces, several times */
    energy_error(given, 0.02, 30);
    sheaf_pair *p = download(given, given->dynamics.space.work.p),
               *first = download(given, given->dynamics.space.resting);
    for (int64_t mode = 0; mode < given->dynamics.space.modes; mode++)
        p[mode] = (sheaf_pair){-p[mode].x, -p[mode].y};
    for (int index = 0; index < count; index++)
        given->momentum[index] *= -1;
    upload(given, given->dynamics.space.work.p, p);
    assert_true(fabs(given->position[0] - start[0]) > 1e-3);
    assert_ok(lgcp_dynamics_move(&given->dynamics,
                                 &(hmc_path){0.02, 30, 0, given->variances, given->position, given->momentum},
                                 (double[2]){0}));
    sheaf_pair *last = download(given, given->dynamics.space.work.q);
    for (int index = 0; index < count; index++)
        assert_near(given->position[index], start[index], 1e-4);
    for (int64_t mode = 0; mode < given->dynamics.space.modes; mode++)
        assert_near(hypotf(last[mode].x - first[mode].x, last[mode].y - first[mode].y), 0, 1e-3);
    free(p), free(first), free(last);
    end(given);
}

/* In equilibrium, that is. */
static void the_mean_of_exp_minus_the_error_is_one(void **unused)
{
    (void)unused;
    enum { WARMUP = 200, DRAWS = 1500 };
    lgcp_trial *given = begin_small(small_designs[0]);
    const hmc_target target = lgcp_dynamics_target(&given->dynamics);
    const int count = target.scalars;
    hmc_chain *chain = sheaf_zeroed((size_t)hmc_chain_doubles(count), sizeof(double));
    double mean = 0, energies[2];
    assert_non_null(chain);
    memcpy(chain->arrays, given->position, (size_t)count * sizeof(double));
    memcpy(chain->arrays + count, given->variances, (size_t)count * sizeof(double));
    hmc_begin(chain);
    assert_ok(lgcp_dynamics_place(&given->dynamics, given->position));
    for (uint32_t iteration = 0; iteration < WARMUP + DRAWS; iteration++) {
        assert_ok(hmc_iterate(&(hmc_settings){WARMUP, 0.5, 0.8}, &target, (sheaf_random){0}, chain, &(hmc_outcome){0}));
        if (iteration < WARMUP)
            continue;
        for (int index = 0; index < count; index++) {
            given->position[index] = chain->arrays[index];
            given->momentum[index] =
                sheaf_random_normal(&(sheaf_random){2, index, 0, iteration}) / sqrt(chain->arrays[count + index]);
        }
        assert_ok(target.follow(target.self,
                                &(hmc_path){exp(chain->log_step) / 2, 5, ~iteration, chain->arrays + count,
                                            given->position, given->momentum},
                                energies));
        assert_ok(target.settle(target.self, false, chain->arrays));
        mean += exp(energies[0] - energies[1]) / DRAWS;
    }
    assert_near(mean, 1, 0.02);
    free(chain);
    end(given);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spectrum_has_the_known_extremes),
        cmocka_unit_test(gradient_on_wm_with_no_effects),
        cmocka_unit_test(gradient_on_wm_with_effects_integrated_out),
        cmocka_unit_test(log_posterior_follows_its_definition),
        cmocka_unit_test(gradient_matches_differences),
        cmocka_unit_test(halving_the_step_quarters_the_error),
        cmocka_unit_test(a_reversed_path_returns),
        cmocka_unit_test(the_mean_of_exp_minus_the_error_is_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
