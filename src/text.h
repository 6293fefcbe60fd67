/* Text files, and the numbers that people write in them. */
#pragma once

#include "src/status.h"

#include <stdbool.h>
#include <stdint.h>

/* Reads a plain or gzipped file of less than `most_bytes`, without any byte-order mark. The caller frees `*text`. */
sheaf_status sheaf_text_read(const char *name, int64_t most_bytes, char **text);

/* For text that will be stored. */
sheaf_status sheaf_text_check_utf8(const char *name, const char *text);

/* Ends the line at `*cursor` in place, and moves on. NULL after the last. */
char *sheaf_text_next_line(char **cursor);

/* Without the characters of `marks` at either end, in place. */
char *sheaf_text_trim(char *text, const char *marks);

/* A whole word as a number, with a decimal point or comma, and a plain or typeset minus. */
bool sheaf_text_number(const char *word, double *value);

/* True or false, yes or no, or R's T or F, as 1 or 0. */
bool sheaf_text_truth(const char *word, double *value);

/* Whether it is one of `words`, which end with NULL, in any letter case. */
bool sheaf_text_is_among(const char *word, const char *const *words);
