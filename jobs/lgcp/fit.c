/* sheaf lgcp */
#include "jobs/lgcp/fit.h"

#include "jobs/lgcp/methods.h"
#include "jobs/lgcp/output.h"

enum { DEFAULT_DRAWS = 2000 };

static sheaf_status check_options(const lgcp_fit *fit, const sheaf_request *request)
{
    const lgcp_options *options = &fit->options;
    if (fit->model.design.fields == 0 && (options->regions || options->field_draws))
        return sheaf_fail(SHEAF_BAD_INPUT, "--%s needs a --spatial covariate",
                          options->regions ? "regions" : "field-draws");
    if (options->field_draws > options->draws)
        return sheaf_fail(SHEAF_BAD_INPUT, "--field-draws %lld would keep none of %lld draws",
                          (long long)options->field_draws, (long long)options->draws);
    if (request->controls.team_size > 1 && options->split == SHEAF_UNSPLIT)
        return sheaf_fail(SHEAF_BAD_INPUT, "--team-size needs --split, to say what a team divides");
    return SHEAF_OK;
}

static sheaf_status plan(void *state, sheaf_job *job)
{
    lgcp_fit *fit = state;
    lgcp_options *options = &fit->options;
    const sheaf_request *request = sheaf_job_request(job);
    SHEAF_CHECK(options->extend ? lgcp_take_up_options(fit, job) : SHEAF_OK);
    if (request->input_count == 0)
        return sheaf_fail(SHEAF_BAD_INPUT, "an input is missing: sheaf lgcp POINTS... -o OUTPUT");
    options->draws = options->draws ? options->draws : DEFAULT_DRAWS;
    fit->seed = (uint64_t)request->controls.seed;
    SHEAF_CHECK(lgcp_model_read(options, (const char *const *)request->inputs, request->input_count, sheaf_job_log(job),
                                &fit->model));
    SHEAF_CHECK(check_options(fit, request));
    SHEAF_CHECK(lgcp_record_model(options, &fit->model, job, &fit->record));
    SHEAF_CHECK(lgcp_add_chains(fit, job));
    SHEAF_CHECK(fit->model.design.fields ? lgcp_add_maps(fit, job) : SHEAF_OK);
    return lgcp_add_summary(fit, job);
}

static void release(void *state)
{
    lgcp_fit *fit = state;
    for (int index = 0; index < LGCP_CHAIN_ARRAYS; index++)
        sheaf_dataset_close(fit->inherited[index]);
    sheaf_h5_file_close(fit->old);
    sheaf_names_release(&fit->pair_names);
    sheaf_names_release(&fit->scalar_names);
    lgcp_record_release(fit->record);
    lgcp_model_release(&fit->model);
}

const sheaf_method sheaf_lgcp_method = {
    .name = "lgcp",
    .state_size = sizeof(lgcp_fit),
    .tables = {lgcp_model_options, lgcp_fit_options},
    .plan = plan,
    .finish = lgcp_finish,
    .release = release,
};
