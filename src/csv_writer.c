#include "src/csv_writer.h"

#include "src/path.h"
#include "src/text.h"

#include <math.h>
#include <string.h>

sheaf_status sheaf_csv_write(const char *name, sheaf_status (*write)(const void *source, sheaf_csv *csv),
                             const void *source)
{
    sheaf_outcome outcome = {SHEAF_OK};
    sheaf_csv csv = {0};
    SHEAF_CHECK(sheaf_file_create(name, &csv.file));
    sheaf_outcome_keep(&outcome, write(source, &csv));
    sheaf_outcome_keep(&outcome, sheaf_file_close(name, csv.file));
    return sheaf_outcome_raise(&outcome);
}

static void begin_cell(sheaf_csv *csv)
{
    if (csv->in_row)
        fputc(',', csv->file);
    csv->in_row = true;
}

void sheaf_csv_text(sheaf_csv *csv, const char *text)
{
    const bool formula = *text && strchr("=+-@\t\r", *text) && !sheaf_text_number(text, &(double){0});
    const char *quote = strpbrk(text, ",;\"\t\r\n") ? "\"" : "";
    begin_cell(csv);
    fprintf(csv->file, "%s%s", quote, formula ? "'" : "");
    for (; *text; text++)
        fprintf(csv->file, *text == '"' ? "\"%c" : "%c", *text);
    fputs(quote, csv->file);
}

void sheaf_csv_texts(sheaf_csv *csv, const char *const *texts, int count)
{
    for (int index = 0; index < count; index++)
        sheaf_csv_text(csv, texts[index]);
}

void sheaf_csv_numbers(sheaf_csv *csv, const double *values, int count)
{
    for (int index = 0; index < count; index++) {
        begin_cell(csv);
        if (!isnan(values[index]))
            fprintf(csv->file, "%.10g", values[index]);
    }
}

void sheaf_csv_end_row(sheaf_csv *csv)
{
    fputc('\n', csv->file);
    csv->in_row = false;
}
