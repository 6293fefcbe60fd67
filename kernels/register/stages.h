/* What the parts of a registrar share. */
#pragma once

#include "kernels/device/pool.h"
#include "kernels/register/blur.h"
#include "kernels/register/density_steps.h"
#include "kernels/register/pyramid.h"
#include "kernels/register/registrar.h"

enum { SHEAF_FORCE_MOMENTS = 12, SHEAF_LINEAR_BINS = 128 };

/* With fewer voxels than this, a coarse level's histogram is noise. */
enum { SHEAF_FEWEST_SAMPLES = 200 };

struct sheaf_registrar {
    sheaf_device *device;
    sheaf_registration_settings settings;
    sheaf_pool pool;
    sheaf_pyramid fixed, moving;

    sheaf_lattice lattice; /* of the level in hand */
    sheaf_pairing pairing;
    float *field, *spare; /* the arrays behind the pairing's; the first is NULL until there is one */
    float *velocity, *energy, *blur_scratch;
    sheaf_density density;
    sheaf_totals totals;
    sheaf_score *scores, *host_scores; /* one for each iteration of a level, and one more */
};

/* Sets the pairing to a level and an affine, and its arrays to the registrar's. */
sheaf_status sheaf_registrar_pair(sheaf_registrar *registrar, int shrink, sheaf_affine affine);

/* A blur of the level in hand, with no weights yet. */
sheaf_blur sheaf_registrar_blur(const sheaf_registrar *registrar, sheaf_score *score);

/* Adds the metric of the warped image to `score`, on the device, and finds its pull. */
sheaf_status sheaf_metric_run(sheaf_registrar *registrar, sheaf_metric metric, int bins, sheaf_score *score);

/* Warps, and does that. The score is the host's first once the device has been waited for. */
sheaf_status sheaf_metric_begin(sheaf_registrar *registrar, sheaf_metric metric, int bins);

/* Also waits. `*score` is on the host. */
sheaf_status sheaf_metric_measure(sheaf_registrar *registrar, sheaf_metric metric, int bins, sheaf_score *score);

sheaf_status sheaf_linear_start(sheaf_registrar *registrar, sheaf_affine *start);
sheaf_status sheaf_linear_fit(sheaf_registrar *registrar, bool rigid, sheaf_affine *affine);

/* Goes on from the result's affine and the metric under it. */
sheaf_status sheaf_deform(sheaf_registrar *registrar, const sheaf_registration_task *task, sheaf_registration *result);
