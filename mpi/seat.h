/* A rank's share of its host: cores, a card and memory. It is settled among all ranks of a launch, so teams that run
 * jobs side by side do not each take the whole. */
#pragma once

#include "mpi/team.h"
#include "src/log.h"

typedef struct {
    int neighbours;     /* the ranks of this host, with this one */
    int place;          /* its own among them */
    int cores, threads; /* that it may run on, and its share of them */

    bool has_card, cards_shared; /* anywhere in the launch */
    int ordinal;
    sheaf_card card;
    int64_t host_bytes, device_bytes;
} sheaf_seat;

/* Collective. This part comes first, so that a plan can read on threads. */
sheaf_status sheaf_seat_take_cores(sheaf_team *world, sheaf_seat *seat);

/* Does `work` while the card starts, which takes a quarter of a second. */
sheaf_status sheaf_seat_wake_card(const sheaf_seat *seat, int device, sheaf_status (*work)(void *), void *argument);

/* Collective. Then the card, as the option --device asks, and the memory. */
sheaf_status sheaf_seat_take_card(sheaf_team *world, int device, const sheaf_log *log, sheaf_seat *seat);

/* For a process on its own: all of its threads and, if asked, the card that this thread is using. */
sheaf_status sheaf_seat_take_current(bool with_card, sheaf_seat *seat);

void sheaf_seat_describe(const sheaf_seat *seat, int ranks, const sheaf_log *log);
