#include "mpi/budget.h"

#include "kernels/device/ferry.h"
#include "mpi/checkpoint.h"
#include "src/words.h"

typedef struct {
    sheaf_team *world;
    const sheaf_binding *binding;
    const sheaf_phase *phase;
} setting;

sheaf_worker sheaf_budget_worker(const sheaf_budget *budget, const sheaf_team *world, const sheaf_binding *binding,
                                 const sheaf_phase *phase)
{
    return (sheaf_worker){.device = phase->on_host ? binding->host : binding->device,
                          .rank = sheaf_team_rank(world) % budget->team_size,
                          .size = budget->team_size,
                          .split = budget->split,
                          .capacity = budget->capacity,
                          .lean = budget->lean};
}

/* Fills in the needs and the totals of a choice. */
static sheaf_status price(const setting *given, sheaf_budget *budget)
{
    const sheaf_worker worker = sheaf_budget_worker(budget, given->world, given->binding, given->phase);
    sheaf_needs *needs = &budget->needs;
    *needs = (sheaf_needs){0};
    SHEAF_CHECK(given->phase->measure(given->phase->state, &worker, needs));
    int64_t piece_bytes = needs->input_bytes;
    SHEAF_EACH_RESULT (result, given->phase)
        piece_bytes += sheaf_result_bytes(given->phase, result, budget->capacity);
    const int64_t computing = budget->depth * piece_bytes + needs->work_bytes;
    const bool on_card = worker.device->kind == SHEAF_CUDA;
    budget->device_bytes = on_card ? computing : 0;
    budget->host_bytes = needs->load_bytes + (given->phase->rounds ? SHEAF_CHECKPOINT_BYTES : 0) +
                         (budget->team_size > 1 ? SHEAF_TEAM_STAGING_BYTES : 0) +
                         (on_card ? needs->input_bytes + 2 * sheaf_ferry_bytes(piece_bytes) : computing);
    return SHEAF_OK;
}

static bool is_one_piece(const setting *given)
{
    return given->phase->indivisible || (given->phase->whole_on_card && given->binding->device->kind == SHEAF_CUDA);
}

static sheaf_status check_fit(const setting *given, const sheaf_budget *budget)
{
    const bool host_short = budget->host_bytes > given->binding->host_bytes;
    if (!host_short && budget->device_bytes <= given->binding->device_bytes)
        return SHEAF_OK;
    const int64_t needed = host_short ? budget->host_bytes : budget->device_bytes;
    const char *side = host_short ? "host" : "device";
    return sheaf_fail(
        SHEAF_BAD_INPUT, "%s the %s need %s of %s memory, and a rank has %s (--%s-memory)%s",
        is_one_piece(given) ? "solved together," : "even one at a time,", given->phase->items_name,
        sheaf_bytes_words(sheaf_round_up(needed, needed > SHEAF_MIB ? SHEAF_MIB : 1)).text, side,
        sheaf_bytes_words(host_short ? given->binding->host_bytes : given->binding->device_bytes).text, side,
        given->phase->indivisible && given->phase->splits[SHEAF_SPLIT_ITEMS] ? "; several ranks can share them"
        : given->phase->whole_on_card && is_one_piece(given)                 ? "; a smaller --batch needs less"
                                                                             : "");
}

/* The largest pieces that fit this rank, two to a stage if there is room. */
static sheaf_status fit_rank(const setting *given, sheaf_budget *budget)
{
    const sheaf_phase *phase = given->phase;
    const bool on_cpu = phase->on_host || given->binding->device->kind == SHEAF_CPU;
    budget->capacity = sheaf_min(on_cpu && phase->cpu_piece ? phase->cpu_piece : phase->grain, phase->items);
    if (budget->split == SHEAF_SPLIT_ITEMS && budget->capacity < budget->team_size)
        return sheaf_fail(SHEAF_BAD_INPUT, "%lld %s cannot make %s for %d ranks (--split, --team-size)",
                          (long long)budget->capacity, phase->items_name, phase->splits[budget->split],
                          budget->team_size);
    if (budget->split == SHEAF_SPLIT_ITEMS)
        budget->capacity = sheaf_ceil_div(budget->capacity, budget->team_size);
    for (;; budget->capacity = sheaf_ceil_div(budget->capacity, 2)) {
        const bool overlaps = budget->capacity < sheaf_phase_items(phase) || phase->count_passes;
        for (int lean = 0; lean <= phase->can_be_lean; lean++)
            for (budget->depth = overlaps ? 2 : 1; budget->depth > 0; budget->depth--) {
                budget->lean = lean;
                SHEAF_CHECK(price(given, budget));
                if (check_fit(given, budget) == SHEAF_OK)
                    return SHEAF_OK;
            }
        if (budget->capacity == 1 || is_one_piece(given))
            return SHEAF_BAD_INPUT;
    }
}

/* For a unit that does not fit one rank: the smallest teams that hold it and leave no rank without a unit. */
static sheaf_status fit_team(const setting *given, sheaf_budget *budget)
{
    const sheaf_phase *phase = given->phase;
    const int ranks = sheaf_team_size(given->world);
    sheaf_status status = SHEAF_BAD_INPUT;
    for (int size = (int)sheaf_max(ranks / sheaf_phase_units(phase), 2); size <= ranks; size++)
        for (sheaf_split split = SHEAF_SPLIT_WORK; split < SHEAF_SPLITS && ranks % size == 0; split++) {
            if (!phase->splits[split] || (split == SHEAF_SPLIT_ITEMS && size > phase->items))
                continue;
            budget->team_size = size;
            budget->split = split;
            status = sheaf_team_agree(given->world, fit_rank(given, budget));
            if (status != SHEAF_BAD_INPUT)
                return status;
        }
    return status;
}

sheaf_status sheaf_budget_phase(sheaf_team *world, const sheaf_binding *binding, const sheaf_controls *controls,
                                const sheaf_phase *phase, sheaf_budget *budget)
{
    const setting given = {world, binding, phase};
    const int ranks = sheaf_team_size(world);
    budget->team_size = !phase->split_asked ? 1 : controls->team_size ? (int)controls->team_size : ranks;
    budget->split = budget->team_size > 1 ? phase->split_asked : SHEAF_UNSPLIT;
    if (ranks % budget->team_size != 0)
        return sheaf_fail(SHEAF_BAD_INPUT, "--team-size %d does not divide %d rank%s", budget->team_size, ranks,
                          sheaf_plural(ranks));
    const sheaf_status status = sheaf_team_agree(world, fit_rank(&given, budget));
    SHEAF_CHECK(status == SHEAF_BAD_INPUT && !phase->split_asked ? fit_team(&given, budget) : status);
    double negated[] = {(double)-budget->capacity, -budget->depth};
    SHEAF_CHECK(sheaf_team_largest(world, negated, 2));
    budget->capacity = (int64_t)-negated[0];
    budget->depth = (int)-negated[1];
    return sheaf_team_agree(world, price(&given, budget));
}
