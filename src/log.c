#include "src/log.h"

#include <stdarg.h>
#include <stdio.h>

void sheaf_say(const sheaf_log *log, sheaf_level level, const char *format, ...)
{
    if (!log->line)
        return;
    char text[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    log->line(log->user, level, text);
}
