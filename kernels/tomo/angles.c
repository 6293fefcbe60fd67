#include "kernels/tomo/angles.h"

#include "src/numeric.h"

#include <stdlib.h>

static const double SAME = 1e-4; /* degrees; float32 holds 360 to 3e-5 */

static int by_angle(const void *left, const void *right)
{
    const sheaf_spoke *a = left, *b = right;
    return a->angle != b->angle ? (a->angle > b->angle) - (a->angle < b->angle) : a->view - b->view;
}

sheaf_status sheaf_angles_sort(const double *angles, int views, double period, sheaf_spoke **spokes)
{
    SHEAF_CHECK(SHEAF_NEW(spokes, views));
    sheaf_spoke *sorted = *spokes;
    for (int view = 0; view < views; view++)
        sorted[view] = (sheaf_spoke){angles[view] - period * floor((angles[view] + SAME) / period), 0, view};
    qsort(sorted, (size_t)views, sizeof *sorted, by_angle);
    for (int index = 0; index < views; index++)
        sorted[index].gap =
            (index + 1 < views ? sorted[index + 1].angle : sorted[0].angle + period) - sorted[index].angle;
    return SHEAF_OK;
}

static sheaf_arc arc_of(const sheaf_spoke *spokes, int views, double period)
{
    int widest = views - 1, distinct = 0;
    for (int index = views - 1; index >= 0; index--) {
        distinct += spokes[index].gap > SAME;
        if (spokes[index].gap > spokes[widest].gap + SAME)
            widest = index;
    }
    const double step = distinct > 1 ? (period - spokes[widest].gap) / (distinct - 1) : 0;
    return (sheaf_arc){spokes[(widest + 1) % views].angle, step * distinct, step};
}

sheaf_status sheaf_angles_arc(const double *angles, int views, sheaf_arc *arc)
{
    sheaf_spoke *spokes = NULL;
    SHEAF_CHECK(sheaf_angles_sort(angles, views, 360, &spokes));
    *arc = arc_of(spokes, views, 360);
    free(spokes);
    return SHEAF_OK;
}

sheaf_status sheaf_angles_parts(const double *angles, int views, double period, double *parts, double *missing)
{
    sheaf_spoke *spokes = NULL;
    SHEAF_CHECK(sheaf_angles_sort(angles, views, period, &spokes));
    /* Random angles leave gaps of several times the usual; a wedge is wider still, or wide in itself. */
    const double step = arc_of(spokes, views, period).step, usual = step > 0 ? step : period;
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
            parts[spokes[index].view] = part / (end - first) * SHEAF_RADIANS_PER_DEGREE;
    }
    free(spokes);
    return SHEAF_OK;
}
