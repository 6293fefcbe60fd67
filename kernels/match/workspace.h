/* What the parts of a matcher share. */
#pragma once

#include "kernels/device/pool.h"
#include "kernels/match/beam_steps.h"
#include "kernels/match/matcher.h"

/* A turn of the search sorts its candidates in batches. */
enum { SHEAF_CANDIDATES_AT_ONCE = 1 << 22 };

struct sheaf_matcher {
    sheaf_device *device;
    sheaf_match_settings settings;
    sheaf_pool graph_pool, pool; /* of the network, and of the rest */
    sheaf_beam beam;             /* with the messages, the network and the motif */
    sheaf_ranking ranking;
    int32_t *picks; /* the beam's, on the host */
    double *energies;
};

/* Sorts the first `count` of `ranking`. */
sheaf_status sheaf_matcher_rank(sheaf_matcher *matcher, int64_t count, int bits);

typedef sheaf_status sheaf_message_step(sheaf_device *device, const sheaf_messages *work, sheaf_extent extent);

/* Folds `runs` rows of tallies into one, and runs a step that reads it. */
sheaf_status sheaf_fold_for(sheaf_device *device, sheaf_messages work, int64_t runs, sheaf_message_step *step,
                            int64_t count);

/* From `leaving` to `arrived`, on one side. */
sheaf_status sheaf_carry_scores(sheaf_device *device, const sheaf_messages *work);

#define SHEAF_CLEAR(device, array, count)                                                                              \
    ((count) > 0 ? (device)->ops->clear(device, array, (int64_t)(count) * (int64_t)sizeof *(array)) : SHEAF_OK)

/* Collective, as are the rest. */
sheaf_status sheaf_matcher_sum(const sheaf_matcher *matcher, float *values, int64_t count);

/* Pricing takes the pattern on the host, whose copy is the motif. A pass then makes the beliefs. */
sheaf_status sheaf_messages_price(sheaf_matcher *matcher, const sheaf_pattern *pattern);
sheaf_status sheaf_messages_pass(sheaf_matcher *matcher);

/* Each mode's part in those. */
sheaf_status sheaf_minsum_price(sheaf_matcher *matcher, const sheaf_pattern *pattern);
sheaf_status sheaf_minsum_pass(sheaf_matcher *matcher, int rounds);
sheaf_status sheaf_hive_price(sheaf_matcher *matcher);
sheaf_status sheaf_hive_pass(sheaf_matcher *matcher, int rounds);

/* Adds up to `wanted` matches from the beliefs. */
sheaf_status sheaf_matcher_decode(sheaf_matcher *matcher, const sheaf_pattern *pattern, int wanted,
                                  sheaf_matches *matches);
