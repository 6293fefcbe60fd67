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

static int widest_of(const sheaf_spoke *spokes, int views)
{
    int widest = views - 1;
    for (int index = views - 1; index >= 0; index--)
        if (spokes[index].gap > spokes[widest].gap + SAME)
            widest = index;
    return widest;
}

/* Views closer than this are frames of one angle, which a stage reports with some jitter. */
static double least_gap(const sheaf_spoke *spokes, int views, double period)
{
    return fmax(SAME, (period - spokes[widest_of(spokes, views)].gap) / views / 16);
}

static sheaf_arc arc_of(const sheaf_spoke *spokes, int views, double period)
{
    const double least = least_gap(spokes, views, period);
    const int widest = widest_of(spokes, views);
    int distinct = 0;
    for (int index = 0; index < views; index++)
        distinct += spokes[index].gap > least;
    const double step = distinct > 1 ? (period - spokes[widest].gap) / (distinct - 1) : 0;
    return (sheaf_arc){spokes[(widest + 1) % views].angle, step * distinct, step};
}

/* Narrows each wedge to an ordinary gap. Random angles leave gaps of several times the usual, and so do a few dropped
 * frames; a wedge is wider still, or wide in itself. */
static sheaf_wedges close_wedges(sheaf_spoke *spokes, int views, double period)
{
    const double step = arc_of(spokes, views, period).step, usual = step > 0 ? step : period;
    const int first = widest_of(spokes, views) + 1;
    sheaf_wedges wedges = {0};
    sheaf_arc run = {spokes[first % views].angle, 0, usual};
    for (int index = first; index < first + views; index++) {
        sheaf_spoke *spoke = &spokes[index % views];
        const bool wedge = spoke->gap > fmax(fmax(3 * usual, 5), fmin(12 * usual, 20));
        wedges.missing += wedge ? spoke->gap - usual : 0;
        spoke->gap = wedge ? usual : spoke->gap;
        run.extent += spoke->gap;
        if (run.extent > wedges.longest.extent)
            wedges.longest = run;
        if (wedge)
            run = (sheaf_arc){spokes[(index + 1) % views].angle, 0, usual};
    }
    return wedges;
}

sheaf_status sheaf_angles_arc(const double *angles, int views, sheaf_arc *arc)
{
    sheaf_spoke *spokes = NULL;
    SHEAF_CHECK(sheaf_angles_sort(angles, views, 360, &spokes));
    *arc = arc_of(spokes, views, 360);
    free(spokes);
    return SHEAF_OK;
}

sheaf_status sheaf_angles_parts(const double *angles, int views, double period, double *parts, sheaf_wedges *wedges)
{
    sheaf_spoke *spokes = NULL;
    SHEAF_CHECK(sheaf_angles_sort(angles, views, period, &spokes));
    const double least = least_gap(spokes, views, period);
    *wedges = close_wedges(spokes, views, period);
    for (int first = 0, end = 1; first < views; first = end++) {
        double part = spokes[(first + views - 1) % views].gap / 2;
        for (; end < views && spokes[end - 1].gap <= least; end++)
            part += spokes[end - 1].gap;
        part += spokes[end - 1].gap / 2;
        for (int index = first; index < end; index++)
            parts[spokes[index].view] = part / (end - first) * SHEAF_RADIANS_PER_DEGREE;
    }
    free(spokes);
    return SHEAF_OK;
}
