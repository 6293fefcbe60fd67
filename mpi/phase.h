/* A job is a short list of phases. A phase is a run of items (slices, say), cut at a fixed grain into units. Units
 * are dealt to teams and recorded as they finish. A unit passes through a rank in as many pieces as its memory
 * requires, so a method must give an item the same bits whatever piece it is in. */
#pragma once

#include "mpi/layout.h"
#include "mpi/team.h"

enum { SHEAF_MAX_RESULTS = 4 };

typedef struct sheaf_job sheaf_job;

/* A rank's place in a phase. */
typedef struct {
    sheaf_device *device;
    int rank, size;   /* in its team */
    sheaf_team *team; /* NULL while measuring */
    int64_t capacity; /* the most items in a piece */
} sheaf_worker;

/* For a piece of a worker's capacity. */
typedef struct {
    int64_t input_bytes; /* that `load` fills */
    int64_t work_bytes;  /* that `begin` takes on the device */
    int64_t load_bytes;  /* that `load` takes on the host for itself */
    const char *kernel;  /* for the log; may be NULL */
} sheaf_needs;

/* An array that a phase fills. Item i is index i along `axis`. */
typedef struct {
    sheaf_array *array;
    int axis;
} sheaf_result;

/* Each function gets the method's own state. `load` runs on one thread, and `begin`, `compute` and `end` on another.
 * SHEAF_BAD_INPUT from `load` or `compute` fails the unit alone; any other failure ends the job. */
typedef struct {
    const char *name; /* in /status and the log */
    const char *items_name;
    int64_t items, grain;
    int64_t cpu_piece; /* if on the CPU pieces this small are as fast as whole units */
    bool on_host;      /* it computes on the CPU, whatever the device */
    bool essential;    /* later phases need all of it, so a failed unit ends the job */
    const char *split; /* what a team can divide among its ranks; NULL if nothing */
    bool split_asked;
    sheaf_result results[SHEAF_MAX_RESULTS];

    sheaf_status (*measure)(const void *state, const sheaf_worker *worker, sheaf_needs *needs);
    sheaf_status (*begin)(void *state, const sheaf_worker *worker); /* optional, as is `end` */
    /* Fills host memory, which the engine takes to the device. Optional. */
    sheaf_status (*load)(void *state, const sheaf_worker *worker, sheaf_range items, void *input);
    /* Fills a dense box of each result, on the device. Of a team, the first rank's are stored. */
    sheaf_status (*compute)(void *state, const sheaf_worker *worker, sheaf_range items, const void *input,
                            void *const *results);
    void (*end)(void *state, const sheaf_worker *worker); /* also after a failed `begin` */
    /* Collective and optional: after the last unit, even if that was in an earlier run. */
    sheaf_status (*conclude)(void *state, sheaf_job *job);
} sheaf_phase;

#define SHEAF_EACH_RESULT(result, phase)                                                                               \
    for (const sheaf_result *(result) = (phase)->results;                                                              \
         (result) < (phase)->results + SHEAF_MAX_RESULTS && (result)->array; (result)++)

static inline int64_t sheaf_phase_units(const sheaf_phase *phase)
{
    return sheaf_ceil_div(phase->items, phase->grain);
}

static inline sheaf_range sheaf_phase_unit(const sheaf_phase *phase, int64_t unit)
{
    return (sheaf_range){unit * phase->grain, sheaf_min(phase->grain, phase->items - unit * phase->grain)};
}

static inline sheaf_box sheaf_result_box(const sheaf_result *result, sheaf_range items)
{
    return sheaf_box_narrow(sheaf_box_whole(result->array->shape), result->axis, items);
}

static inline int64_t sheaf_result_bytes(const sheaf_result *result, int64_t items)
{
    return sheaf_box_elements(sheaf_result_box(result, (sheaf_range){0, items})) * sheaf_type_size(result->array->type);
}
