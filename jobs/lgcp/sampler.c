#include "jobs/lgcp/sampler.h"

enum { MOST_STEPS = 1024, MOST_EARLY_STEPS = 48 };

static const double FIRST_STEP = 0.02, JITTER = 0.3, DIVERGENCE = 1000;

/* Scalars that are tied to fields move slower than their variance says, so they get less than the usual mass. */
static const double LIGHTNESS = 4;

/* In parts of the warm-up. Before the first the chain finds its way; between each two it measures variances; after the
 * last only the step is tuned. */
static const double WINDOWS[] = {0.15, 0.2, 0.3, 0.5, 0.85}, SETTLING = 0.88;

int64_t hmc_chain_doubles(int scalars)
{
    return (int64_t)(sizeof(hmc_chain) / sizeof(double)) + 4 * (int64_t)scalars;
}

void hmc_begin(hmc_chain *chain)
{
    chain->log_step = log(FIRST_STEP);
}

static double iteration_at(const hmc_settings *settings, double part)
{
    return round(part * (double)settings->warmup);
}

/* Stochastic approximation, which ends at the mean of its last iterates. */
static void tune_step(const hmc_settings *settings, double acceptance, hmc_chain *chain)
{
    const double settling = iteration_at(settings, SETTLING);
    chain->log_step += (acceptance - settings->acceptance) / sqrt(++chain->adaptations + 3);
    chain->log_step = fmin(chain->log_step, log(settings->trajectory / 2));
    if (chain->iteration > settling)
        chain->settled_log_step += chain->log_step / ((double)settings->warmup - settling);
    if (chain->iteration == (double)settings->warmup)
        chain->log_step = chain->settled_log_step;
}

static void tune_masses(const hmc_settings *settings, const hmc_target *target, hmc_chain *chain)
{
    enum { OLD_DRAWS = 3 }; /* the weight of the variance before */
    double *position = chain->arrays, *variances = position + target->scalars, *means = variances + target->scalars,
           *squares = means + target->scalars;
    bool closes = false;
    if (chain->iteration <= iteration_at(settings, WINDOWS[0]))
        return;
    for (int window = 1; window < SHEAF_COUNT(WINDOWS); window++)
        closes |= chain->iteration == iteration_at(settings, WINDOWS[window]);
    const double draws = ++chain->window_draws;
    for (int index = 0; index < target->scalars; index++) {
        const double value = target->symmetric[index] ? fabs(position[index]) : position[index],
                     change = value - means[index];
        means[index] += change / draws;
        squares[index] += change * (value - means[index]);
        if (closes) {
            variances[index] = (LIGHTNESS * squares[index] + OLD_DRAWS * variances[index]) / (draws - 1 + OLD_DRAWS);
            means[index] = squares[index] = 0;
        }
    }
    if (closes)
        chain->window_draws = 0, chain->adaptations = fmin(chain->adaptations, 20);
}

sheaf_status hmc_iterate(const hmc_settings *settings, const hmc_target *target, sheaf_random stream, hmc_chain *chain,
                         hmc_outcome *outcome)
{
    double position[HMC_MOST_SCALARS], momentum[HMC_MOST_SCALARS], energies[2];
    const double *variances = chain->arrays + target->scalars;
    stream.round = (uint32_t)chain->iteration;
    const sheaf_random_pair chances = sheaf_random_uniform(&stream);
    const double time = settings->trajectory * (1 + JITTER * (2 * chances.first - 1)), step = exp(chain->log_step);
    const double steps =
        fmin(ceil(time / step), chain->iteration < iteration_at(settings, WINDOWS[0]) ? MOST_EARLY_STEPS : MOST_STEPS);
    const hmc_path path = {fmin(time / steps, step), (int)steps, stream.round, variances, position, momentum};
    for (int index = 0; index < target->scalars; index++) {
        position[index] = chain->arrays[index];
        momentum[index] = variances[index] > 0 ? sheaf_random_normal(&stream) / sqrt(variances[index]) : 0;
    }
    SHEAF_CHECK(target->follow(target->self, &path, energies));

    const double rise = energies[1] - energies[0];
    const bool diverging = !(fabs(rise) < INFINITY && rise < DIVERGENCE),
               accepted = !diverging && log(chances.second) < -rise;
    *outcome = (hmc_outcome){energies[accepted], diverging, diverging ? 0 : fmin(exp(-rise), 1), path.step, steps};
    if (accepted)
        memcpy(chain->arrays, position, (size_t)target->scalars * sizeof *position);
    if (++chain->iteration <= (double)settings->warmup) {
        tune_step(settings, outcome->acceptance, chain);
        tune_masses(settings, target, chain);
    }
    return target->settle(target->self, accepted, chain->arrays);
}
