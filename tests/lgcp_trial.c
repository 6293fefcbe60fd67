#include "tests/lgcp_trial.h"

#include "src/command_line.h"

sheaf_status lgcp_trial_begin(lgcp_trial *trial, sheaf_device *device, int count, char **arguments)
{
    const sheaf_option_group groups[] = {
        {lgcp_model_options, &trial->options}, {lgcp_fit_options, &trial->options}, {0}};
    int files = 0;
    *trial = (lgcp_trial){.worker = {device, 0, 1}};
    sheaf_names given = {0};
    const sheaf_status status = sheaf_flags_parse(groups, count, arguments, &files, &given);
    sheaf_names_release(&given);
    SHEAF_CHECK(status);
    SHEAF_CHECK(
        lgcp_model_read(&trial->options, (const char *const *)arguments, files, &(sheaf_log){0}, &trial->model));
    SHEAF_CHECK(sheaf_team_split(NULL, 1, &trial->worker.team));
    SHEAF_CHECK(lgcp_dynamics_begin(&trial->dynamics, &trial->model, &trial->worker, 0));
    lgcp_start_position(&trial->model, 0, 0, trial->position);
    for (int index = 0; index < trial->model.parameter_count; index++)
        trial->variances[index] = 1e-3;
    return lgcp_dynamics_draw_start(&trial->dynamics);
}

void lgcp_trial_end(lgcp_trial *trial)
{
    lgcp_dynamics_end(&trial->dynamics);
    sheaf_team_destroy(trial->worker.team);
    lgcp_model_release(&trial->model);
}
