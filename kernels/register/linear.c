/* The start, and the rigid and affine stages. Each step is composed onto the affine, in a frame at the fixed scan's
 * pivot and along its axes. Steps are Adam's, on unknowns that all measure how far the anatomy moves. */
#include "kernels/register/flow_steps.h"
#include "kernels/register/stages.h"

#include <stdlib.h>

enum { MOST_ITERATIONS = 100, FEWEST_ITERATIONS = 30, TRIAL_ITERATIONS = 60, FINALISTS = 8, MOST_STARTS = 256 };

/* The voxels that should count at the finest level, and at the coarsest. */
static const double ENOUGH_FINE = 400000, ENOUGH_COARSE = 3000;

/* In voxels, at a level's first iteration and its last. */
static const double FIRST_RATE = 0.25, LAST_RATE = 0.005;

typedef struct {
    sheaf_affine to_world; /* a rotation or a reflection, and a shift to the pivot */
    double radii[3];
    bool flat[3];
} frame;

static frame frame_of(const sheaf_scan *fixed)
{
    const sheaf_lattice *lattice = &fixed->lattice;
    frame axes = {lattice->affine};
    double pivot[3];
    for (int axis = 0; axis < 3; axis++) {
        double(*rows)[4] = axes.to_world.rows;
        for (int earlier = 0; earlier < axis; earlier++) {
            const double shared = sheaf_affine_dot(&axes.to_world, axis, earlier);
            for (int row = 0; row < 3; row++)
                rows[row][axis] -= shared * rows[row][earlier];
        }
        const double length = sqrt(sheaf_affine_dot(&axes.to_world, axis, axis));
        for (int row = 0; row < 3; row++)
            rows[row][axis] /= length;
        axes.flat[axis] = lattice->size[axis] == 1;
        axes.radii[axis] = length * fmax(fixed->facts.spread[axis], 2);
    }
    sheaf_affine_apply(&lattice->affine, fixed->facts.pivot, pivot);
    axes.to_world = sheaf_affine_pinned(axes.to_world, (double[3]){0}, pivot);
    return axes;
}

/* `motion` is in the frame. */
static sheaf_affine moved(const frame *axes, sheaf_affine affine, sheaf_affine motion)
{
    return sheaf_affine_compose(sheaf_affine_compose(affine, axes->to_world),
                                sheaf_affine_compose(motion, sheaf_affine_inverse(axes->to_world)));
}

static sheaf_affine rotation(int axis, double angle)
{
    const int a = (axis + 1) % 3, b = (axis + 2) % 3;
    sheaf_affine turn = SHEAF_IDENTITY;
    turn.rows[a][a] = turn.rows[b][b] = cos(angle);
    turn.rows[a][b] = -(turn.rows[b][a] = sin(angle));
    return turn;
}

/* The metric's derivatives by the entries of a motion in the frame. */
static sheaf_status find_gradient(sheaf_registrar *registrar, const frame *axes, sheaf_affine *gradient)
{
    const int *size = registrar->lattice.size;
    const sheaf_affine to_frame = sheaf_affine_compose(sheaf_affine_inverse(axes->to_world), registrar->lattice.affine),
                       to_index = sheaf_affine_inverse(to_frame);
    const sheaf_leverage leverage = {
        registrar->pairing, {(float)to_index.rows[0][3], (float)to_index.rows[1][3], (float)to_index.rows[2][3]}};
    sheaf_affine moments;
    SHEAF_CHECK(sheaf_force_moments(registrar->device, &leverage,
                                    (sheaf_extent){SHEAF_FORCE_MOMENTS, size[1] * size[2], size[0]},
                                    registrar->totals));
    SHEAF_CHECK(sheaf_device_copy_now(registrar->device, &moments, registrar->totals.planes, sizeof moments));
    *gradient = (sheaf_affine){0};
    for (int i = 0; i < 3; i++)
        for (int a = 0; a < 3 && !axes->flat[i]; a++) {
            gradient->rows[i][3] += to_index.rows[a][i] * moments.rows[a][3];
            for (int j = 0; j < 3; j++)
                for (int b = 0; b < 3 && !axes->flat[j]; b++)
                    gradient->rows[i][j] += to_index.rows[a][i] * moments.rows[a][b] * to_frame.rows[j][b];
        }
    return SHEAF_OK;
}

typedef struct {
    double mean, square;
} adam;

/* About 1 while the derivative keeps its sign. */
static double adam_step(adam *state, double derivative, int iteration)
{
    state->mean += (derivative - state->mean) * 0.1 / (1 - pow(0.9, iteration + 1));
    state->square += (derivative * derivative - state->square) * 0.01 / (1 - pow(0.99, iteration + 1));
    return state->square > 0 ? state->mean / sqrt(state->square) : 0;
}

static sheaf_affine next_motion(const frame *axes, const sheaf_affine *gradient, bool rigid, adam states[3][4],
                                int iteration, double rate)
{
    sheaf_affine motion = SHEAF_IDENTITY;
    for (int i = 0; i < 3; i++) {
        const int a = (i + 1) % 3, b = (i + 2) % 3;
        const double torque = gradient->rows[b][a] - gradient->rows[a][b];
        if (rigid)
            motion = sheaf_affine_compose(motion, rotation(i, rate * adam_step(&states[i][0], torque, iteration) /
                                                                  hypot(axes->radii[a], axes->radii[b])));
        for (int j = 0; j < 3 && !rigid; j++)
            motion.rows[i][j] +=
                rate * adam_step(&states[i][j], gradient->rows[i][j], iteration) / fmax(axes->radii[j], 8 * rate);
    }
    for (int i = 0; i < 3; i++)
        motion.rows[i][3] = rate * adam_step(&states[i][3], gradient->rows[i][3], iteration);
    return motion;
}

typedef struct {
    sheaf_affine start, affine;
    double evidence; /* the information times the voxels, so that a chance fit of a small overlap does not win */
} attempt;

/* An attempt that loses the overlap goes back to where it was. */
static sheaf_status climb(sheaf_registrar *registrar, int shrink, bool rigid, int iterations, attempt *state)
{
    const frame axes = frame_of(&registrar->fixed.scan);
    adam states[3][4] = {0};
    sheaf_affine affine = state->affine, gradient;
    sheaf_score score;
    for (int iteration = 0;; iteration++) {
        SHEAF_CHECK(sheaf_registrar_pair(registrar, shrink, affine));
        SHEAF_CHECK(sheaf_metric_begin(registrar, SHEAF_MI, SHEAF_LINEAR_BINS));
        /* A wait takes as long as a coarse level's work, so the gradient's serves the score too. */
        SHEAF_CHECK(iteration < iterations ? find_gradient(registrar, &axes, &gradient)
                                           : registrar->device->ops->wait(registrar->device));
        score = *registrar->host_scores;
        if (score.count < SHEAF_FEWEST_SAMPLES)
            return SHEAF_OK;
        if (iteration == iterations)
            break;
        const double rate = FIRST_RATE * pow(LAST_RATE / FIRST_RATE, iteration / (iterations - 1.0));
        affine = moved(
            &axes, affine,
            next_motion(&axes, &gradient, rigid, states, iteration, rate * sheaf_lattice_finest(&registrar->lattice)));
    }
    *state = (attempt){state->start, affine, (double)score.sum};
    return SHEAF_OK;
}

/* The largest power of two at which so many voxels still count, or 1. */
static int coarsest_shrink(const sheaf_scan *fixed, double enough)
{
    const double share = (double)fixed->facts.counted / (double)sheaf_lattice_voxels(&fixed->lattice);
    int shrink = SHEAF_MOST_SHRINK;
    for (; shrink > 1; shrink /= 2) {
        const sheaf_lattice coarse =
            sheaf_lattice_coarsened(&fixed->lattice, shrink * sheaf_lattice_finest(&fixed->lattice));
        if (share * (double)sheaf_lattice_voxels(&coarse) >= enough)
            break;
    }
    return shrink;
}

sheaf_status sheaf_linear_fit(sheaf_registrar *registrar, bool rigid, sheaf_affine *affine)
{
    const int coarsest = coarsest_shrink(&registrar->fixed.scan, ENOUGH_COARSE),
              finest = coarsest_shrink(&registrar->fixed.scan, ENOUGH_FINE);
    const bool is_last = !rigid || !registrar->settings.affine;
    attempt state = {.affine = *affine};
    for (int shrink = coarsest; shrink >= finest && (is_last || shrink > finest || shrink == coarsest); shrink /= 2)
        SHEAF_CHECK(climb(registrar, shrink, rigid,
                          (int)sheaf_max(MOST_ITERATIONS * shrink / coarsest, FEWEST_ITERATIONS), &state));
    *affine = state.affine;
    return SHEAF_OK;
}

static sheaf_affine centre_to_centre(const sheaf_registrar *registrar, sheaf_affine turn)
{
    const sheaf_scan *fixed = &registrar->fixed.scan, *moving = &registrar->moving.scan;
    double from[3], to[3];
    sheaf_affine_apply(&fixed->lattice.affine, fixed->facts.centre, from);
    sheaf_affine_apply(&moving->lattice.affine, moving->facts.centre, to);
    return sheaf_affine_pinned(turn, from, to);
}

/* Turns in a plane by 15 degrees, or Euler's angles by 45. */
static int list_turns(const sheaf_registrar *registrar, attempt *attempts)
{
    const frame axes = frame_of(&registrar->fixed.scan);
    const int normal = axes.flat[0] ? 0 : axes.flat[1] ? 1 : 2;
    const int tilts = axes.flat[normal] ? 1 : 5, spins = axes.flat[normal] ? 24 : 8;
    int count = 0;
    for (int tilt = 0; tilt < tilts; tilt++)
        for (int swing = 0; swing < (tilt % 4 == 0 ? 1 : spins); swing++)
            for (int spin = 0; spin < spins; spin++) {
                const sheaf_affine turn = sheaf_affine_compose(
                    sheaf_affine_compose(rotation(normal, 2 * M_PI * spin / spins), rotation(0, tilt * M_PI / 4)),
                    rotation(normal, 2 * M_PI * swing / spins));
                attempts[count++].start = centre_to_centre(registrar, moved(&axes, SHEAF_IDENTITY, turn));
            }
    return count;
}

static int by_evidence(const void *a, const void *b)
{
    const double first = ((const attempt *)a)->evidence, second = ((const attempt *)b)->evidence;
    return (first < second) - (first > second);
}

static sheaf_status try_all(sheaf_registrar *registrar, attempt *attempts, int count, int iterations)
{
    const int shrink = coarsest_shrink(&registrar->fixed.scan, ENOUGH_COARSE);
    for (attempt *each = attempts; each < attempts + count; each++) {
        *each = (attempt){each->start, each->start};
        SHEAF_CHECK(climb(registrar, shrink, true, iterations, each));
    }
    return SHEAF_OK;
}

sheaf_status sheaf_linear_start(sheaf_registrar *registrar, sheaf_affine *start)
{
    const sheaf_start_rule rule = registrar->settings.start;
    attempt attempts[MOST_STARTS] = {{centre_to_centre(registrar, SHEAF_IDENTITY)}, {SHEAF_IDENTITY}};
    int count = 2, best = rule == SHEAF_FROM_HEADERS;
    if (rule == SHEAF_FROM_SEARCH) {
        const int turns = list_turns(registrar, attempts + count);
        SHEAF_CHECK(try_all(registrar, attempts + count, turns, 0));
        qsort(attempts + count, (size_t)turns, sizeof *attempts, by_evidence);
        count += FINALISTS;
    }
    if (rule == SHEAF_FROM_SEARCH || rule == SHEAF_FROM_EITHER) {
        SHEAF_CHECK(try_all(registrar, attempts, count, TRIAL_ITERATIONS));
        for (int index = 1; index < count; index++)
            best = attempts[index].evidence > attempts[best].evidence ? index : best;
    }
    *start = attempts[best].start;
    return SHEAF_OK;
}
