/* Times matching on R-MAT graphs that are already on the device, with the sorting of their edges.
 *
 *     bench_match [--small] [WORKLOAD...] */
#include "bench/timing.h"
#include "jobs/match/generator.h"
#include "kernels/match/matcher.h"
#include "src/words.h"

#include <stdio.h>
#include <stdlib.h>

/* The times are milliseconds on an H200, in hive's arithmetic. */
typedef struct {
    const char *name;
    int scale, size[SHEAF_PARTS];
    double original, later;
    double floor; /* of sweeps that skip nothing; with a planted copy, most is skipped */
    bool absent;  /* no copy is planted; many more of hive's messages then rise above their floor */
} workload;

static const workload workloads[] = {
    {"r18-p10", 18, {10, 21}, 217, 70},
    {"r20-p10", 20, {10, 21}, 817, 279},
    {"r18-p30", 18, {30, 60}, 1461, 415},
    {"r20-p30", 20, {30, 60}, 5920, 1714},
    {"r20-p30-absent", 20, {30, 60}, .floor = 27, .absent = true},
};

typedef struct {
    match_sample sample;
    sheaf_graph graph;
    sheaf_pattern pattern;
    float *numbers[SHEAF_PARTS];
    sheaf_matcher *matcher;
    sheaf_matches matches;
    bool decodes;
} trial;

/* Every column has the same deviation, so the weights do the scaling. */
static sheaf_status prepare(trial *run)
{
    const match_sample *sample = &run->sample;
    for (int part = 0; part < SHEAF_PARTS; part++) {
        const match_part *data = &sample->graph.parts[part], *wanted = &sample->pattern.parts[part];
        const int64_t columns = data->columns.count, pitch = sheaf_pattern_pitch((int)wanted->count);
        SHEAF_CHECK(SHEAF_NEW(&run->numbers[part], (2 * pitch + data->count) * columns));
        float *values = run->numbers[part], *weights = values + pitch * columns, *features = weights + pitch * columns;
        for (int64_t index = 0; index < wanted->count * columns; index++) {
            values[index % columns * pitch + index / columns] = (float)wanted->values[index];
            weights[index % columns * pitch + index / columns] = 0.5f * 12 / 100;
        }
        for (int64_t index = 0; index < data->count * columns; index++)
            features[index] = (float)data->values[index];
        run->graph.parts[part] = (sheaf_features){data->count, (int)columns, (int)columns, features, sqrtf(100 / 6.f)};
        run->pattern.counts[part] = (int)wanted->count;
        run->pattern.values[part] = values;
        run->pattern.weights[part] = weights;
        run->pattern.missing_cost += (float)columns;
    }
    memcpy(run->graph.ends, sample->graph.ends, sizeof run->graph.ends);
    memcpy(run->pattern.ends, sample->pattern.ends, sizeof run->pattern.ends);
    return SHEAF_OK;
}

static sheaf_status solve(void *argument)
{
    trial *run = argument;
    SHEAF_CHECK(sheaf_matcher_index(run->matcher));
    return sheaf_match(run->matcher, &run->pattern, NULL, run->decodes ? &run->matches : NULL);
}

static sheaf_status time_mode(sheaf_device *device, const workload *work, trial *run, bool hive, bool lean)
{
    sheaf_status status = SHEAF_OK;
    const int *size = run->pattern.counts;
    const int listed = (int)sheaf_min(1024, run->graph.parts[SHEAF_VERTICES].count);
    const sheaf_match_settings settings = {hive, 10, listed, listed, .lean = lean, {size[0], size[1]}, {0, 1}};
    double seconds[2] = {0};
    run->matcher = NULL;
    SHEAF_TRY(sheaf_matches_create(&settings, &run->matches));
    SHEAF_TRY(sheaf_matcher_create(device, &run->graph, &settings, &run->matcher));
    for (int decodes = 0; decodes <= 1; decodes++) {
        run->decodes = decodes;
        SHEAF_TRY(bench_median_seconds(device, solve, run, &seconds[decodes]));
    }
    if (!work->absent && memcmp(run->matches.picks[SHEAF_VERTICES], run->sample.planted,
                                (size_t)size[SHEAF_VERTICES] * sizeof(int32_t)) != 0)
        SHEAF_TRY(sheaf_fail(SHEAF_FAILED, "the planted copy was not found"));
    for (int decodes = 0; decodes <= 1; decodes++) {
        const bool recorded = hive && !decodes;
        char timed[64];
        snprintf(timed, sizeof timed, "%s%s, costs %s", hive ? "hive" : "minsum", decodes ? " with the search" : "",
                 lean ? "computed again" : "stored");
        const bench_row row = {
            work->name,
            timed,
            1e3 * seconds[decodes],
            "ms",
            recorded * work->floor,
            {{"the original", recorded * work->original}, {"its 2021 version", recorded * work->later}}};
        bench_report(&row, "%lld edges; %s", (long long)run->graph.parts[SHEAF_EDGES].count,
                     sheaf_bytes_words(sheaf_matcher_bytes(&run->graph, &settings)).text);
    }
done:
    sheaf_matcher_destroy(run->matcher);
    sheaf_matches_release(&run->matches);
    return status;
}

static sheaf_status time_workload(sheaf_device *device, const workload *given)
{
    sheaf_status status = SHEAF_OK;
    const match_recipe recipe = {given->scale,
                                 8,
                                 {13, 17},
                                 false,
                                 {given->size[0], given->size[1]},
                                 !given->absent,
                                 .noise = 0.25,
                                 .threads = device->threads};
    trial run = {0};
    SHEAF_TRY(match_generate(&recipe, &run.sample));
    SHEAF_TRY(prepare(&run));
    for (int mode = 0; mode < 4; mode++)
        if (mode % 2 == 0 || !given->absent) /* it makes no difference to minsum */
            SHEAF_TRY(time_mode(device, given, &run, mode % 2 == 0, mode / 2));
done:
    match_sample_release(&run.sample);
    free(run.numbers[SHEAF_VERTICES]);
    free(run.numbers[SHEAF_EDGES]);
    return status;
}

int main(int argc, char **argv)
{
    sheaf_device *device = NULL;
    const bench_choice choice = bench_choose(argc, argv);
    sheaf_status status = bench_open_device(&device);
    for (const workload *each = workloads; each < workloads + SHEAF_COUNT(workloads) && status == SHEAF_OK; each++) {
        const workload shrunk = {each->name, each->scale - 12, {each->size[0], each->size[1]}, .absent = each->absent};
        if (bench_is_chosen(choice, each->name))
            status = time_workload(device, choice.small ? &shrunk : each);
    }
    return bench_close(device, status);
}
