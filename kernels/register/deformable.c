/* The deformable stage: at each level, small steps along the smoothed force are composed onto the field. */
#include "kernels/register/field_steps.h"
#include "kernels/register/flow_steps.h"
#include "kernels/register/stages.h"

#include <string.h>

enum { CHECK_EVERY = 10, MOST_UNFOLDINGS = 200, SHORTEST_COARSE_LEVEL = 16 };

/* A force below this is rounding. */
static const float NOISE = 1e-6f;

/* An adaptive step forgets at this rate, and hardly lengthens a force below this part of the level's first. */
static const double FORGETTING = 0.01, CALM = 0.1;

static void split(float *array, int64_t voxels, float *parts[3])
{
    for (int axis = 0; axis < 3; axis++)
        parts[axis] = array + axis * voxels;
}

static void take_spare(sheaf_registrar *registrar)
{
    float *old = registrar->field;
    registrar->field = registrar->spare;
    registrar->spare = old;
    split(registrar->field, sheaf_lattice_voxels(&registrar->lattice), registrar->pairing.field);
    split(registrar->spare, sheaf_lattice_voxels(&registrar->lattice), registrar->pairing.spare);
}

static sheaf_field field_of(const sheaf_registrar *registrar)
{
    sheaf_field field = {.jacobian = registrar->pairing.pull};
    memcpy(field.size, registrar->pairing.size, sizeof field.size);
    memcpy(field.field, registrar->pairing.field, sizeof field.field);
    memcpy(field.spare, registrar->pairing.spare, sizeof field.spare);
    return field;
}

static sheaf_status clear_field(sheaf_registrar *registrar)
{
    return registrar->device->ops->clear(registrar->device, registrar->field,
                                         3 * sheaf_lattice_voxels(&registrar->lattice) * (int64_t)sizeof(float));
}

/* Carries the field to another level. */
static sheaf_status go_to(sheaf_registrar *registrar, int shrink, sheaf_affine affine)
{
    const sheaf_field coarse = field_of(registrar);
    SHEAF_CHECK(sheaf_registrar_pair(registrar, shrink, affine));
    sheaf_field field = field_of(registrar);
    if (memcmp(field.size, coarse.size, sizeof field.size) == 0)
        return SHEAF_OK;
    memcpy(field.coarse_size, coarse.size, sizeof field.size);
    memcpy(field.field, coarse.field, sizeof field.field);
    SHEAF_CHECK(sheaf_field_refine(registrar->device, &field, sheaf_extent_of(field.size)));
    take_spare(registrar);
    return SHEAF_OK;
}

/* Of the same width in lengths along each axis. */
static sheaf_blur gaussian(const sheaf_registrar *registrar, double sigma, bool repeats_border)
{
    sheaf_blur blur = sheaf_registrar_blur(registrar, registrar->scores);
    blur.repeats_border = repeats_border;
    for (int axis = 0; axis < 3; axis++)
        sheaf_blur_gaussian(&blur, axis, blur.size[axis] > 1 ? sigma * registrar->pairing.aspect[axis] : 0);
    return blur;
}

static sheaf_status send_scores(sheaf_registrar *registrar, int first, int end)
{
    sheaf_device *device = registrar->device;
    SHEAF_CHECK(device->ops->copy(device, registrar->host_scores + first, registrar->scores + first,
                                  (end - first) * (int64_t)sizeof(sheaf_score)));
    return device->ops->mark(device);
}

/* Means over ten iterations, since single ones go up and down. */
static bool has_settled(const double *history, int done, double tolerance)
{
    double earlier = 0, later = 0;
    for (int back = 1; back <= CHECK_EVERY && done >= 2 * CHECK_EVERY; back++)
        earlier += history[done - CHECK_EVERY - back], later += history[done - back];
    return tolerance > 0 && later - earlier < tolerance * fabs(later);
}

/* Finds the level's first force. `*strongest` is 0 if there is nothing to follow. */
static sheaf_status begin_level(sheaf_registrar *registrar, sheaf_flow *flow, const sheaf_blur *fluid, float *strongest)
{
    const sheaf_registration_settings *settings = &registrar->settings;
    sheaf_score *score = registrar->host_scores;
    SHEAF_CHECK(sheaf_metric_measure(registrar, settings->metric, settings->bins, score));
    SHEAF_CHECK(sheaf_flow_fluid(registrar->device, flow, fluid));
    SHEAF_CHECK(send_scores(registrar, 0, 1));
    SHEAF_CHECK(registrar->device->ops->reach(registrar->device));
    const float peak = sqrtf(sheaf_float_from_bits(score->peak));
    *strongest = peak > NOISE && (settings->metric == SHEAF_LNCC || score->count >= SHEAF_FEWEST_SAMPLES) ? peak : 0;
    return SHEAF_OK;
}

/* This leaves the field as it is. */
static sheaf_status find_velocity(sheaf_registrar *registrar, sheaf_flow *flow, sheaf_blur *fluid, int iteration)
{
    const sheaf_registration_settings *settings = &registrar->settings;
    flow->pairing = registrar->pairing;
    flow->renewal = iteration == 0 ? 1 : (float)(FORGETTING / (1 - pow(1 - FORGETTING, iteration + 1)));
    flow->score = fluid->score = registrar->scores + iteration;
    SHEAF_CHECK(sheaf_metric_run(registrar, settings->metric, settings->bins, fluid->score));
    return sheaf_flow_fluid(registrar->device, flow, fluid);
}

static sheaf_status iterate(sheaf_registrar *registrar, int iterations, double *history)
{
    const sheaf_registration_settings *settings = &registrar->settings;
    sheaf_device *device = registrar->device;
    sheaf_blur fluid = gaussian(registrar, settings->fluid_sigma, false);
    sheaf_blur elastic = gaussian(registrar, settings->elastic_sigma, true);
    sheaf_flow flow = {registrar->pairing, .step = (float)settings->step, .floor = settings->adaptive ? 1 : NOISE};
    float strongest = 0;
    split(registrar->velocity, sheaf_lattice_voxels(&registrar->lattice), flow.velocity);
    SHEAF_CHECK(begin_level(registrar, &flow, &fluid, &strongest));
    SHEAF_CHECK(device->ops->clear(device, registrar->scores, iterations * (int64_t)sizeof(sheaf_score)));
    flow.energy = registrar->energy;
    flow.moving_bounds = sheaf_bounds_of(flow.pairing.moving_size);
    flow.calm = (float)CALM * strongest;
    for (int done = 0, known = 0, ahead = false; done < iterations && strongest > 0;) {
        SHEAF_CHECK(ahead ? SHEAF_OK : find_velocity(registrar, &flow, &fluid, done));
        ahead = false;
        SHEAF_CHECK(sheaf_flow_elastic(device, &flow, &elastic));
        take_spare(registrar);
        if (++done % CHECK_EVERY != 0 && done < iterations)
            continue;
        SHEAF_CHECK(send_scores(registrar, known, done));
        ahead = device->kind != SHEAF_CPU && done < iterations; /* so that a card has work while its scores come */
        SHEAF_CHECK(ahead ? find_velocity(registrar, &flow, &fluid, done) : SHEAF_OK);
        SHEAF_CHECK(device->ops->reach(device));
        for (; known < done; known++)
            history[known] = sheaf_score_metric(registrar->host_scores[known]);
        if (has_settled(history, done, settings->tolerance))
            break;
    }
    return SHEAF_OK;
}

static sheaf_status fold_field(sheaf_registrar *registrar, __typeof__(sheaf_field_folds) *step,
                               const sheaf_field *field, double *total)
{
    const sheaf_extent lines = {1, field->size[1] * field->size[2], field->size[0]};
    SHEAF_CHECK(step(registrar->device, field, lines, registrar->totals));
    return sheaf_device_copy_now(registrar->device, total, registrar->totals.planes, sizeof *total);
}

static sheaf_status unfold(sheaf_registrar *registrar)
{
    sheaf_blur blur = sheaf_registrar_blur(registrar, registrar->scores);
    blur.repeats_border = true;
    for (int axis = 0; axis < 3; axis++)
        sheaf_blur_gaussian(&blur, axis, 1);
    for (int round = 0;; round++) {
        const sheaf_field field = field_of(registrar);
        double negated = 0;
        SHEAF_CHECK(fold_field(registrar, sheaf_field_jacobian, &field, &negated));
        if (-negated >= SHEAF_LEAST_JACOBIAN || round == MOST_UNFOLDINGS)
            return SHEAF_OK;
        SHEAF_CHECK(sheaf_field_unfold(registrar->device, &field, &blur));
        take_spare(registrar);
    }
}

static sheaf_status deliver(sheaf_registrar *registrar, const sheaf_registration_task *task, sheaf_registration *result)
{
    const int64_t voxels = sheaf_lattice_voxels(&registrar->lattice);
    sheaf_field field = field_of(registrar);
    field.jacobian = task->jacobian ? task->jacobian : field.jacobian;
    split(task->field, voxels, field.results[0]);
    split(task->inverse, voxels, field.results[1]);
    for (int entry = 0; entry < 9; entry++)
        field.to_world[entry / 3][entry % 3] = (float)registrar->lattice.affine.rows[entry / 3][entry % 3];
    SHEAF_CHECK(fold_field(registrar, sheaf_field_jacobian, &field, &result->least_jacobian));
    SHEAF_CHECK(fold_field(registrar, sheaf_field_folds, &field, &result->folded));
    SHEAF_CHECK(fold_field(registrar, sheaf_field_invert, &field, &result->inverse_residual));
    result->least_jacobian = -result->least_jacobian;
    result->inverse_residual = sqrt(result->inverse_residual);
    return sheaf_field_deliver(registrar->device, &field, sheaf_extent_of(field.size));
}

/* On a tiny lattice no window is local, and the field can run far astray. */
static bool is_too_coarse(const sheaf_registrar *registrar, int shrink)
{
    const int *size = registrar->lattice.size;
    return shrink > 1 && sheaf_max(size[0], sheaf_max(size[1], size[2])) < SHORTEST_COARSE_LEVEL;
}

sheaf_status sheaf_deform(sheaf_registrar *registrar, const sheaf_registration_task *task, sheaf_registration *result)
{
    const sheaf_registration_settings *settings = &registrar->settings;
    double *history = result->history;
    sheaf_score score;
    registrar->field = task->field;
    registrar->spare = task->inverse;
    SHEAF_CHECK(sheaf_registrar_pair(registrar, settings->shrinks[0], result->affine));
    SHEAF_CHECK(clear_field(registrar));
    for (int level = 0; level < settings->levels; history += settings->iterations[level++]) {
        if (!is_too_coarse(registrar, settings->shrinks[level]))
            SHEAF_CHECK(iterate(registrar, settings->iterations[level], history));
        SHEAF_CHECK(go_to(registrar, level + 1 < settings->levels ? settings->shrinks[level + 1] : 1, result->affine));
        SHEAF_CHECK(unfold(registrar));
    }
    SHEAF_CHECK(sheaf_metric_measure(registrar, settings->metric, settings->bins, &score));
    /* Steps have a set length, so they jitter round scans that already match. */
    if (sheaf_score_metric(score) > result->after) {
        result->after = sheaf_score_metric(score);
        result->overlap = (double)score.count / (double)task->fixed.facts.counted;
    } else {
        SHEAF_CHECK(clear_field(registrar));
    }
    return deliver(registrar, task, result);
}
