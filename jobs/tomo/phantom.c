/* sheaf phantom */
#include "kernels/tomo/phantom.h"
#include "jobs/tomo/methods.h"
#include "jobs/tomo/tomo.h"

static sheaf_status measure(const void *state, const sheaf_worker *worker, sheaf_needs *needs)
{
    (void)state, (void)worker, (void)needs;
    return SHEAF_OK;
}

static sheaf_status compute(void *state, const sheaf_worker *worker, sheaf_range slices, const void *input,
                            void *const *results)
{
    (void)input;
    sheaf_phantom_draw(((const tomo *)state)->result->shape, slices, results[0], worker->device->threads);
    return SHEAF_OK;
}

static sheaf_status plan(void *job_state, sheaf_job *job)
{
    tomo *state = job_state;
    const sheaf_numbers *given = &state->options.shape;
    sheaf_shape shape = {3, {1}};
    if (given->count == 0)
        return sheaf_fail(SHEAF_BAD_INPUT, "phantom needs --shape Z,Y,X");
    for (int index = 0; index < given->count; index++)
        shape.size[3 - given->count + index] = (int64_t)given->values[index];
    tomo_declare_result(state, job, (sheaf_array){.type = SHEAF_FLOAT32, .shape = shape, .place = SHEAF_AS_OUTPUT},
                        "1/pixel");
    return sheaf_job_add_phase(job, &(sheaf_phase){
                                        .name = "slabs",
                                        .items_name = "slices",
                                        .items = shape.size[0],
                                        .grain = TOMO_SLAB_SLICES,
                                        .cpu_piece = 8,
                                        .on_host = true,
                                        .results = {{state->result, 0}},
                                        .measure = measure,
                                        .compute = compute,
                                    });
}

const sheaf_method sheaf_phantom_method = {"phantom", sizeof(tomo), {tomo_phantom_options},
                                           plan,      tomo_finish,  tomo_release};
