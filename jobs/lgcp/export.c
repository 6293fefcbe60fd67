/* --export of lgcp: maps, tables and trace plots. */
#include "jobs/lgcp/fit.h"
#include "jobs/lgcp/output.h"
#include "src/csv_writer.h"
#include "src/traces.h"

#include <stdlib.h>

typedef struct {
    const lgcp_fit *fit;
    const double *scalars, *summary;
} findings;

static sheaf_status write_summary(const void *source, sheaf_csv *csv)
{
    const findings *found = source;
    const sheaf_names *names = &found->fit->scalar_names;
    sheaf_csv_text(csv, "name");
    sheaf_csv_texts(csv, sheaf_statistic_names, SHEAF_STATISTICS);
    sheaf_csv_end_row(csv);
    for (int64_t index = 0; index < names->count; index++) {
        sheaf_csv_text(csv, names->items[index]);
        sheaf_csv_numbers(csv, found->summary + index * SHEAF_STATISTICS, SHEAF_STATISTICS);
        sheaf_csv_end_row(csv);
    }
    return SHEAF_OK;
}

static sheaf_status write_draws(const void *source, sheaf_csv *csv)
{
    const findings *found = source;
    const sheaf_names *names = &found->fit->scalar_names;
    const double *row = found->scalars;
    sheaf_csv_texts(csv, (const char *[]){"chain", "draw"}, 2);
    sheaf_csv_texts(csv, names->items, names->count);
    sheaf_csv_end_row(csv);
    for (int chain = 0; chain < found->fit->options.chains; chain++)
        for (int draw = 0; draw < found->fit->options.draws; draw++, row += names->count) {
            sheaf_csv_numbers(csv, (double[]){chain, draw}, 2);
            sheaf_csv_numbers(csv, row, names->count);
            sheaf_csv_end_row(csv);
        }
    return SHEAF_OK;
}

static sheaf_status write_regions(const void *source, sheaf_csv *csv)
{
    const findings *found = source;
    sheaf_status status = SHEAF_OK;
    const lgcp_fit *fit = found->fit;
    const sheaf_names *regions = &fit->model.domain.region_names;
    double *summary = NULL, *chances = NULL;
    SHEAF_TRY(sheaf_array_read_whole(fit->region_summary, (void **)&summary));
    SHEAF_TRY(sheaf_array_read_whole(fit->region_chances, (void **)&chances));
    sheaf_csv_texts(csv, (const char *[]){"field", "region", "chance"}, 3);
    sheaf_csv_texts(csv, sheaf_statistic_names, SHEAF_STATISTICS);
    sheaf_csv_end_row(csv);
    for (int64_t place = 0; place < sheaf_shape_elements(fit->region_chances->shape); place++) {
        sheaf_csv_text(csv, fit->model.design.names.items[place / regions->count]);
        sheaf_csv_text(csv, regions->items[place % regions->count]);
        sheaf_csv_numbers(csv, chances + place, 1);
        sheaf_csv_numbers(csv, summary + place * SHEAF_STATISTICS, SHEAF_STATISTICS);
        sheaf_csv_end_row(csv);
    }
done:
    free(summary);
    free(chances);
    return status;
}

/* A row for each cell, and a column for each map. */
static sheaf_status write_cells(const void *source, sheaf_csv *csv)
{
    const findings *found = source;
    sheaf_status status = SHEAF_OK;
    sheaf_array *const *arrays = found->fit->maps;
    const lgcp_domain *domain = &found->fit->model.domain;
    float *maps[SHEAF_MAP_KINDS] = {0};
    sheaf_path name;
    sheaf_csv_texts(csv, (const char *[]){"x", "y"}, 2);
    for (int kind = 0; kind < SHEAF_MAP_KINDS && arrays[kind]; kind++) {
        SHEAF_TRY(sheaf_array_read_whole(arrays[kind], (void **)&maps[kind]));
        for (int index = 0; index < arrays[kind]->shape.size[0]; index++) {
            SHEAF_TRY(sheaf_path_format(&name, "%s.%s", sheaf_path_base(arrays[kind]->path),
                                        arrays[kind]->axes[0]->names[index]));
            sheaf_csv_text(csv, name.text);
        }
    }
    sheaf_csv_end_row(csv);
    for (int cell = 0; cell < domain->cells; cell++) {
        double at[3];
        lgcp_cell_center(domain, cell, at);
        sheaf_csv_numbers(csv, at, 2);
        for (int kind = 0; kind < SHEAF_MAP_KINDS && arrays[kind] && maps[kind]; kind++)
            for (int index = 0; index < arrays[kind]->shape.size[0]; index++)
                sheaf_csv_numbers(
                    csv, &(double){maps[kind][index * sheaf_lattice_voxels(&domain->lattice) + domain->voxels[cell]]},
                    1);
        sheaf_csv_end_row(csv);
    }
done:
    for (int kind = 0; kind < SHEAF_MAP_KINDS; kind++)
        free(maps[kind]);
    return status;
}

static sheaf_status export_table(const findings *found, sheaf_status (*write)(const void *, sheaf_csv *),
                                 const char *ending, sheaf_job *job)
{
    sheaf_path name;
    SHEAF_CHECK(sheaf_job_export_name(job, ending, &name));
    return sheaf_csv_write(name.text, write, found);
}

static sheaf_status export_traces(const findings *found, sheaf_job *job)
{
    const lgcp_fit *fit = found->fit;
    sheaf_trace traces[HMC_MOST_SCALARS];
    sheaf_path name;
    int count = 0;
    for (int64_t index = 0; index < fit->scalar_names.count; index++)
        if (found->summary[index * SHEAF_STATISTICS + SHEAF_SD] > 0)
            traces[count++] =
                (sheaf_trace){fit->scalar_names.items[index], found->scalars + index, fit->scalar_names.count};
    SHEAF_CHECK(sheaf_job_export_name(job, "_traces.svg", &name));
    return sheaf_traces_write(name.text, traces, count, (int)fit->options.chains, (int)fit->options.draws);
}

sheaf_status lgcp_export(const lgcp_fit *fit, const double *scalars, const double *summary, sheaf_job *job)
{
    const findings found = {fit, scalars, summary};
    SHEAF_CHECK(export_table(&found, write_summary, "_summary.csv", job));
    SHEAF_CHECK(export_table(&found, write_draws, "_draws.csv", job));
    SHEAF_CHECK(export_traces(&found, job));
    if (fit->region_summary)
        SHEAF_CHECK(export_table(&found, write_regions, "_regions.csv", job));
    if (fit->maps[0] && fit->model.domain.dimensions == 2)
        SHEAF_CHECK(export_table(&found, write_cells, "_maps.csv", job));
    for (int kind = 0; kind < SHEAF_MAP_KINDS && fit->maps[kind]; kind++)
        SHEAF_CHECK(lgcp_export_maps(&fit->model, fit->maps[kind], job));
    sheaf_say(sheaf_job_log(job), SHEAF_NOTE, "exported to %s", sheaf_job_request(job)->controls.export);
    return SHEAF_OK;
}
