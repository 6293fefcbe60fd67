#include "mpi/seat.h"

#include "mpi/controls.h"
#include "mpi/team_mpi.h"
#include "src/machine.h"
#include "src/words.h"

#include <assert.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

static sheaf_status count_threads(sheaf_team *host, const cpu_set_t *mine, int *threads)
{
    cpu_set_t *all = NULL;
    int sharers = 0;
    sheaf_status status = sheaf_team_agree(host, SHEAF_NEW(&all, host->size));
    if (status == SHEAF_OK)
        status = sheaf_team_collect(host, mine, all, sizeof *mine);
    for (int rank = 0; rank < host->size && status == SHEAF_OK && all; rank++) {
        CPU_AND(&all[rank], &all[rank], mine);
        sharers += CPU_COUNT(&all[rank]) > 0;
    }
    free(all);
    *threads =
        getenv("OMP_NUM_THREADS") ? omp_get_max_threads() : (int)sheaf_max(1, CPU_COUNT(mine) / sheaf_max(sharers, 1));
    return status;
}

sheaf_status sheaf_seat_take_cores(sheaf_team *world, sheaf_seat *seat)
{
    cpu_set_t cores;
    sheaf_team *host = NULL;
    sched_getaffinity(0, sizeof cores, &cores);
    SHEAF_CHECK(sheaf_team_of_host(world, &host));
    *seat = (sheaf_seat){host->size, host->rank, CPU_COUNT(&cores)};
    const sheaf_status status = count_threads(host, &cores, &seat->threads);
    sheaf_team_destroy(host);
    return sheaf_team_agree(world, status);
}

static int own_ordinal(const sheaf_seat *seat)
{
    return seat->place % sheaf_card_count();
}

/* Whatever fails here fails again when the card is taken. */
static void *start_card(void *seat)
{
    if (sheaf_card_count() > 0)
        (void)sheaf_card_describe(own_ordinal(seat), &(sheaf_card){0});
    return NULL;
}

sheaf_status sheaf_seat_wake_card(const sheaf_seat *seat, int device, sheaf_status (*work)(void *), void *argument)
{
    pthread_t thread;
    const bool waking = device != SHEAF_DEVICE_CPU && pthread_create(&thread, NULL, start_card, (void *)seat) == 0;
    const sheaf_status status = work(argument);
    if (waking)
        pthread_join(thread, NULL);
    return status;
}

static sheaf_status look_for_cards(sheaf_team *world, int wanted, const sheaf_log *log, bool *found)
{
    *found = wanted != SHEAF_DEVICE_CPU && sheaf_card_count() > 0;
    double any_has = *found;
    SHEAF_CHECK(sheaf_team_largest(world, &any_has, 1));
    if (wanted == SHEAF_DEVICE_AUTO && any_has == 0)
        sheaf_say(log, SHEAF_NOTE, "no GPU is in use: %s", sheaf_message());
    if (wanted != SHEAF_DEVICE_CUDA && any_has == 0)
        return SHEAF_OK;
    /* Ranks of both kinds would make the bits of the result depend on who was dealt what. */
    return sheaf_team_agree(world, *found
                                       ? SHEAF_OK
                                       : sheaf_fail(SHEAF_BAD_INPUT, "rank %d has no GPU: %s; --device cpu needs none",
                                                    world->rank, sheaf_message()));
}

/* By identity and not by number, since Slurm can show each task its own card as number 0. */
static int count_card_sharers(const sheaf_card *mine, const sheaf_card *all, int ranks)
{
    int sharers = 0;
    for (int rank = 0; rank < ranks; rank++)
        sharers += memcmp(mine->uuid, all[rank].uuid, sizeof mine->uuid) == 0;
    return (int)sheaf_max(sharers, 1);
}

static void share_memory(sheaf_seat *seat, int card_sharers)
{
    seat->host_bytes = sheaf_host_memory() / 10 * 8 / seat->neighbours;
    seat->device_bytes = seat->card.free_bytes / 10 * 9 / card_sharers;
}

sheaf_status sheaf_seat_take_current(bool with_card, sheaf_seat *seat)
{
    *seat = (sheaf_seat){1, 0, sheaf_host_cores(), omp_get_max_threads(), with_card};
    if (with_card && sheaf_card_count() == 0)
        return sheaf_fail(SHEAF_BAD_INPUT, "there is no GPU: %s", sheaf_message());
    seat->ordinal = with_card ? sheaf_card_current() : 0;
    SHEAF_CHECK(with_card ? sheaf_card_describe(seat->ordinal, &seat->card) : SHEAF_OK);
    share_memory(seat, 1);
    return SHEAF_OK;
}

sheaf_status sheaf_seat_take_card(sheaf_team *world, int device, const sheaf_log *log, sheaf_seat *seat)
{
    sheaf_status status = SHEAF_OK;
    sheaf_team *host = NULL;
    sheaf_card *all = NULL;
    SHEAF_TRY(look_for_cards(world, device, log, &seat->has_card));
    SHEAF_TRY(sheaf_team_of_host(world, &host));
    seat->ordinal = seat->has_card ? own_ordinal(seat) : 0;
    status = SHEAF_NEW(&all, host->size);
    if (status == SHEAF_OK && seat->has_card)
        status = sheaf_card_describe(seat->ordinal, &seat->card);
    SHEAF_TRY(sheaf_team_agree(world, status));
    assert(all);
    SHEAF_TRY(sheaf_team_collect(host, &seat->card, all, sizeof seat->card));

    const int sharers = count_card_sharers(&seat->card, all, host->size);
    double shared = seat->has_card && sharers > 1;
    SHEAF_TRY(sheaf_team_largest(world, &shared, 1));
    seat->cards_shared = shared > 0;
    share_memory(seat, sharers);
done:
    sheaf_team_destroy(host);
    free(all);
    return status;
}

void sheaf_seat_describe(const sheaf_seat *seat, int ranks, const sheaf_log *log)
{
    sheaf_say(log, SHEAF_NOTE, "%d rank%s on %s%s, with %d thread%s each", ranks, sheaf_plural(ranks),
              seat->has_card ? seat->card.name : "the CPU", seat->cards_shared ? " (shared)" : "", seat->threads,
              sheaf_plural(seat->threads));
    if (seat->threads == 1 && !getenv("OMP_NUM_THREADS") && seat->cores <= 2 &&
        sheaf_host_cores() >= 4 * seat->neighbours)
        sheaf_say(log, SHEAF_NOTE,
                  "this host has %d cores; `mpirun --bind-to none` or `srun --cpus-per-task N` gives a rank more",
                  sheaf_host_cores());
}
