#include "bench/timing.h"

#include "src/clock.h"

#include <math.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROUNDS = 5 };

sheaf_status bench_open_device(sheaf_device **device)
{
    const sheaf_device_kind kind = sheaf_card_count() ? SHEAF_CUDA : SHEAF_CPU;
    sheaf_card card;
    SHEAF_CHECK(sheaf_device_open(kind, 0, omp_get_max_threads(), device));
    if (kind == SHEAF_CUDA) {
        SHEAF_CHECK(sheaf_card_describe(0, &card));
        printf("%s. Floors are calculated for an H200, and the peers' times were recorded on one.\n", card.name);
    } else {
        printf("CPU, %d threads.\n", (*device)->threads);
    }
    return SHEAF_OK;
}

static int by_value(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* A round is as many calls in a row as fill a few milliseconds, so that the wait at its end hardly counts. */
sheaf_status bench_median_seconds(sheaf_device *device, sheaf_status (*work)(void *argument), void *argument,
                                  double *median)
{
    double seconds[ROUNDS + 2];
    for (int round = 0; round < ROUNDS + 2; round++) { /* the first warms up, and the second sets the calls */
        const int calls = round < 2 ? 1 : (int)ceil(0.02 / seconds[1]);
        const double start = sheaf_now();
        for (int call = 0; call < calls; call++)
            SHEAF_CHECK(work(argument));
        SHEAF_CHECK(device->ops->wait(device));
        seconds[round] = (sheaf_now() - start) / calls;
    }
    qsort(seconds + 2, ROUNDS, sizeof *seconds, by_value);
    *median = seconds[2 + ROUNDS / 2];
    return SHEAF_OK;
}

int bench_close(sheaf_device *device, sheaf_status status)
{
    if (status != SHEAF_OK)
        fprintf(stderr, "%s\n", sheaf_message());
    sheaf_device_close(device);
    return status != SHEAF_OK;
}
