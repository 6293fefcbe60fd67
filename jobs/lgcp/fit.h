/* The state of sheaf lgcp, and the steps that it is made of. */
#pragma once

#include "jobs/lgcp/dynamics.h"
#include "kernels/lgcp/draw_steps.h"
#include "mpi/job.h"
#include "src/diagnostics.h"

/* What a chain stores. Any but the first two may be missing. */
enum {
    LGCP_HISTORY,
    LGCP_SAMPLER,
    LGCP_SPECTRA,
    LGCP_SUMS,
    LGCP_ALPHAS,
    LGCP_FIELD_DRAWS,
    LGCP_REGION_DRAWS,
    LGCP_CHAIN_ARRAYS
};

/* An iteration's row of the history: these, the scalars as the sampler has them, and the expected points of each type.
 */
enum { LGCP_LP, LGCP_ENERGY, LGCP_DIVERGING, LGCP_ACCEPTANCE, LGCP_STEP, LGCP_STEPS, LGCP_STATS };

/* What is reported of a row; the first four are the kinds of parameter. */
enum { LGCP_PHI = LGCP_PARAMETER_KINDS, LGCP_EXPECTED, LGCP_VARIABLES };

typedef struct {
    lgcp_options options; /* first, since the option tables count from the start of the state */
    lgcp_model model;
    uint64_t seed;

    sheaf_h5_file *old;                          /* the run that is extended, */
    sheaf_dataset *inherited[LGCP_CHAIN_ARRAYS]; /* what its chains stored, */
    int64_t inherited_iterations;                /* and how far they got */

    sheaf_array *chain_arrays[LGCP_CHAIN_ARRAYS], *maps[SHEAF_MAP_KINDS];
    sheaf_array *summary, *region_summary, *region_chances;
    sheaf_array *traces[2][LGCP_VARIABLES + LGCP_STATS]; /* of the warm-up, and of the draws */
    sheaf_names pair_names, scalar_names;
    const char *type_names[LGCP_MOST_COLUMNS];
    struct lgcp_record *record;

    /* What a rank holds during a phase. */
    lgcp_dynamics dynamics;
    sheaf_pool pool;
    sheaf_lgcp_draw draw;
    sheaf_merging merging;
    const int *cell_at;
    hmc_chain *chain;
    double *history;
} lgcp_fit;

static inline int64_t lgcp_history_width(const lgcp_model *model)
{
    return LGCP_STATS + model->parameter_count + model->design.type_count;
}

/* The phases, in chains.c, maps.c and summary.c. Each declares its arrays. */
sheaf_status lgcp_add_chains(lgcp_fit *fit, sheaf_job *job);
sheaf_status lgcp_add_maps(lgcp_fit *fit, sheaf_job *job);
sheaf_status lgcp_add_summary(lgcp_fit *fit, sheaf_job *job);

/* summary.c: [chain][draw][scalar] of the reported scalars, for the caller to free. */
sheaf_status lgcp_read_scalars(const lgcp_fit *fit, double **scalars);
sheaf_range lgcp_scalars_of(const lgcp_model *model, int variable);

/* extension.c. The first comes before the model is read, and the second after the chains' arrays are declared. */
sheaf_status lgcp_take_up_options(lgcp_fit *fit, sheaf_job *job);
sheaf_status lgcp_take_up_chains(lgcp_fit *fit, sheaf_job *job);

/* report.c and export.c */
sheaf_status lgcp_finish(void *fit, sheaf_job *job);
sheaf_status lgcp_export(const lgcp_fit *fit, const double *scalars, const double *summary, sheaf_job *job);
