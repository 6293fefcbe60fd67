#include "kernels/tomo/angles.h"

#include "src/numeric.h"

#include <stdlib.h>

static const double SAME = 1e-4; /* degrees; float32 holds 360 to 3e-5 */

typedef struct {
    double angle, gap; /* to the next */
    int view;
} spoke;

static int by_angle(const void *left, const void *right)
{
    const spoke *a = left, *b = right;
    return a->angle != b->angle ? (a->angle > b->angle) - (a->angle < b->angle) : a->view - b->view;
}

/* Sorts the views around a circle of `period`. `*distinct` counts those that are followed by a gap. */
static sheaf_status sort_spokes(const double *angles, int views, double period, spoke **spokes, int *widest,
                                int *distinct)
{
    SHEAF_CHECK(SHEAF_NEW(spokes, views));
    spoke *sorted = *spokes;
    for (int view = 0; view < views; view++)
        sorted[view] = (spoke){angles[view] - period * floor((angles[view] + SAME) / period), 0, view};
    qsort(sorted, (size_t)views, sizeof *sorted, by_angle);
    *widest = views - 1;
    *distinct = 0;
    for (int index = views - 1; index >= 0; index--) {
        sorted[index].gap =
            (index + 1 < views ? sorted[index + 1].angle : sorted[0].angle + period) - sorted[index].angle;
        *distinct += sorted[index].gap > SAME;
        if (sorted[index].gap > sorted[*widest].gap + SAME)
            *widest = index;
    }
    return SHEAF_OK;
}

sheaf_status sheaf_angles_arc(const double *angles, int views, sheaf_arc *arc)
{
    spoke *spokes = NULL;
    int widest = 0, distinct = 0;
    SHEAF_CHECK(sort_spokes(angles, views, 360, &spokes, &widest, &distinct));
    const double span = 360 - spokes[widest].gap;
    *arc = (sheaf_arc){spokes[(widest + 1) % views].angle, distinct > 1 ? span * distinct / (distinct - 1) : 0};
    free(spokes);
    return SHEAF_OK;
}

sheaf_status sheaf_angles_weights(const double *angles, int views, float *weights, double *missing)
{
    spoke *spokes = NULL;
    int widest = 0, distinct = 0;
    SHEAF_CHECK(sort_spokes(angles, views, 180, &spokes, &widest, &distinct));
    /* Random angles leave gaps of several times the usual; a wedge is wider still, or wide in itself. */
    const double usual = distinct > 1 ? (180 - spokes[widest].gap) / (distinct - 1) : 180;
    *missing = 0;
    for (int index = 0; index < views; index++)
        if (spokes[index].gap > fmax(3 * usual, fmin(12 * usual, 20))) {
            *missing += spokes[index].gap - usual;
            spokes[index].gap = usual;
        }
    for (int first = 0, end = 1; first < views; first = end++) {
        while (end < views && spokes[end - 1].gap <= SAME)
            end++;
        const double part = (spokes[(first + views - 1) % views].gap + spokes[end - 1].gap) / 2;
        for (int index = first; index < end; index++)
            weights[spokes[index].view] = (float)(part / (end - first) * M_PI / (180 - *missing));
    }
    free(spokes);
    return SHEAF_OK;
}
