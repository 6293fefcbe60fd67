/* The readers of point patterns, and what they share. */
#pragma once

#include "jobs/lgcp/model.h"

typedef struct {
    const lgcp_options *options;
    const lgcp_domain *domain;
    const sheaf_log *log;
    lgcp_corpus *corpus;
    int file;
    const char *name;
} lgcp_reader;

/* `space` is as the file names it: empty where it should and does not, and NULL if it has no such notion. On failure
 * the message is a clause, for the reader to put its place in front of. */
sheaf_status lgcp_add_point(const lgcp_reader *reader, int study, const double at[3], const char *space);
sheaf_status lgcp_check_space(const char *space);

/* Each is given the file's text, and may change it. */
sheaf_status lgcp_read_point_table(const lgcp_reader *reader, char *text);
sheaf_status lgcp_read_sleuth(const lgcp_reader *reader, char *text);
sheaf_status lgcp_read_json(const lgcp_reader *reader, char *text);

bool lgcp_is_json(const char *text);
bool lgcp_is_sleuth(const char *text);

/* A NIMADS annotation, as a table whose first column is "study". */
sheaf_status lgcp_read_annotation(const char *file, const char *text, sheaf_table *table);

extern const char *const lgcp_study_headings[], *const lgcp_publication_headings[];
