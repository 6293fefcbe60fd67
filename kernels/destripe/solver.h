/* Finds the stripes b = psi * noise that minimise TV(f - b) + |noise|^2 / 2, by relaxed ADMM, for a batch of images f.
 * The penalty is 1: callers scale the images instead. */
#pragma once

#include "kernels/destripe/model.h"
#include "kernels/device/device.h"

typedef struct {
    int iterations; /* at most; the first leaves the image as it is */
    double gap;     /* that ends an image's iterations, as a part of its total variation; 0 for none */
    double relaxation;
} sheaf_stripe_rule;

typedef struct {
    double variation; /* of the image; 0 to leave it out */
    double strengths[SHEAF_POWERS];
    int iterations; /* this and the rest are results */
    double gap, energy;
} sheaf_stripe_problem;

typedef struct sheaf_stripe_solver sheaf_stripe_solver;

/* At most, on the device; and on the host, while it is made. */
int64_t sheaf_stripe_solver_bytes(const sheaf_device *device, const sheaf_stripe_grid *grid, int batch);
int64_t sheaf_stripe_solver_host_bytes(const sheaf_stripe_grid *grid);

/* On a card, an image's bits may depend on `batch`. */
sheaf_status sheaf_stripe_solver_create(sheaf_device *device, const sheaf_stripe_model *model, int batch,
                                        sheaf_stripe_solver **solver);
void sheaf_stripe_solver_destroy(sheaf_stripe_solver *solver);

/* Takes `batch` problems, whose images lie on the device in the shape of the grid's image, and replaces each image
 * that is not left out by its stripes. */
sheaf_status sheaf_stripe_solve(sheaf_stripe_solver *solver, const sheaf_stripe_rule *rule, float *images,
                                sheaf_stripe_problem *problems);
