#include "mpi/ledger.h"

#include "mpi/sink.h"
#include "src/dataset.h"

#include <stdio.h>
#include <stdlib.h>

sheaf_status sheaf_ledger_init(sheaf_ledger *ledger, const sheaf_phase *phase, sheaf_layout *layout)
{
    const int64_t units = sheaf_phase_units(phase);
    sheaf_array states = {.type = SHEAF_UINT8, .shape = {1, {units}}};
    sheaf_array reasons = {.type = SHEAF_UINT8, .shape = {2, {units, SHEAF_REASON_SIZE}}, .is_text = true};
    char group[48];
    snprintf(group, sizeof group, "/status/%s", phase->name);
    snprintf(states.path, sizeof states.path, "%s/state", group);
    snprintf(reasons.path, sizeof reasons.path, "%s/reason", group);
    *ledger = (sheaf_ledger){*phase, sheaf_layout_array(layout, states), sheaf_layout_array(layout, reasons)};
    if (phase->results[0].array->place == SHEAF_IN_SCRATCH) {
        sheaf_array token = {.type = SHEAF_UINT64, .shape = {1, {1}}};
        snprintf(token.path, sizeof token.path, "%s/token", group);
        ledger->token_array = sheaf_layout_array(layout, token);
    }
    sheaf_layout_text(layout, states.path, "values", "0 pending, 1 done, 2 failed");
    sheaf_layout_text(layout, group, "items", phase->items_name);
    sheaf_layout_numbers(layout, group, "grain", SHEAF_INT64, &(double){(double)phase->grain}, 0);
    if (phase->members)
        sheaf_layout_numbers(layout, group, "member_grain", SHEAF_INT64, &(double){(double)phase->member_grain}, 0);
    return SHEAF_NEW(&ledger->states, units);
}

void sheaf_ledger_release(sheaf_ledger *ledger)
{
    free(ledger->states);
}

sheaf_status sheaf_ledger_read(sheaf_ledger *ledger, const sheaf_h5_file *store)
{
    sheaf_status status = SHEAF_OK;
    sheaf_dataset *states = NULL;
    SHEAF_TRY(sheaf_dataset_open(store, ledger->states_array->path, &states));
    SHEAF_TRY(sheaf_dataset_read_as(states, sheaf_box_whole(ledger->states_array->shape), SHEAF_UINT8, ledger->states));
    for (int64_t unit = 0; unit < sheaf_phase_units(&ledger->phase); unit++)
        if (ledger->states[unit] > SHEAF_UNIT_FAILED)
            status = sheaf_fail(SHEAF_BAD_INPUT, "%s is damaged", states->name.text);
done:
    sheaf_dataset_close(states);
    return status;
}

static sheaf_status write_units(const sheaf_array *array, sheaf_range units, const void *values)
{
    return array->sink->ops->write(array->sink, sheaf_box_narrow(sheaf_box_whole(array->shape), 0, units), values);
}

sheaf_status sheaf_ledger_mark(sheaf_ledger *ledger, int64_t unit, sheaf_unit_state state, const char *reason)
{
    char text[SHEAF_REASON_SIZE] = "";
    if (state == SHEAF_UNIT_FAILED)
        sheaf_reason_keep(text, reason);
    if (state == SHEAF_UNIT_FAILED || ledger->states[unit] == SHEAF_UNIT_FAILED)
        SHEAF_CHECK(write_units(ledger->reasons_array, (sheaf_range){unit, 1}, text));
    ledger->states[unit] = (uint8_t)state;
    return write_units(ledger->states_array, (sheaf_range){unit, 1}, &ledger->states[unit]);
}

sheaf_status sheaf_ledger_reset(sheaf_ledger *ledger)
{
    const sheaf_array *array = ledger->states_array;
    memset(ledger->states, SHEAF_UNIT_PENDING, (size_t)array->shape.size[0]);
    SHEAF_CHECK(write_units(array, (sheaf_range){0, array->shape.size[0]}, ledger->states));
    return array->sink->ops->sync(array->sink, sheaf_box_whole(array->shape));
}

int64_t sheaf_ledger_count(const sheaf_ledger *ledger, sheaf_unit_state state)
{
    int64_t count = 0;
    for (int64_t unit = 0; unit < sheaf_phase_units(&ledger->phase); unit++)
        count += ledger->states[unit] == state;
    return count;
}

bool sheaf_ledger_is_done(const sheaf_ledger *ledger)
{
    return sheaf_ledger_count(ledger, SHEAF_UNIT_DONE) == sheaf_phase_units(&ledger->phase);
}
