#pragma once

/* Seconds on a clock that never steps. */
double sheaf_now(void);

void sheaf_sleep(double seconds);
