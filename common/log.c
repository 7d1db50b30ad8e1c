#include "common/log.h"

#include "common/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

void log_line(const char *format, ...)
{
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    text_make_printable(message);
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, message);
}

int log_failure(const struct error *error, enum exit_status status)
{
    log_line("%s", error->text);
    return status;
}
