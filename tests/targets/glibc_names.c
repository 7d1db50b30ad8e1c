// What Debian's libpython calls and musl lacks, so that a Python from 3.11 can run on musl without
// being compiled. The checks that these names stand for are left out.
#include <stdarg.h>
#include <stdio.h>

// NOLINTBEGIN(*-reserved-identifier, cert-*, misc-unused-parameters, *-missing-prototypes)
#pragma GCC diagnostic ignored "-Wunused-parameter"

// These take the same arguments in the same registers, and perhaps more.
#define ALIAS(name, real)                               \
    long musl_##real(long, long, long) __asm__(#real);  \
    long glibc_##real(long, long, long) __asm__(#name); \
    long glibc_##real(long a, long b, long c)           \
    {                                                   \
        return musl_##real(a, b, c);                    \
    }
ALIAS(__memcpy_chk, memcpy)
ALIAS(__memmove_chk, memmove)
ALIAS(__memset_chk, memset)
ALIAS(__open64_2, open)
ALIAS(__realpath_chk, realpath)
ALIAS(__strcpy_chk, strcpy)
ALIAS(__strncat_chk, strncat)
ALIAS(__sysconf, sysconf)
ALIAS(fcntl64, fcntl)

int __vsnprintf_chk(char *text, size_t size, int flag, size_t room, const char *format,
                    va_list rest)
{
    return vsnprintf(text, size, format, rest);
}

int __snprintf_chk(char *text, size_t size, int flag, size_t room, const char *format, ...)
{
    va_list rest;
    va_start(rest, format);
    int length = vsnprintf(text, size, format, rest);
    va_end(rest);
    return length;
}

int __sprintf_chk(char *text, int flag, size_t room, const char *format, ...)
{
    va_list rest;
    va_start(rest, format);
    int length = vsprintf(text, format, rest);
    va_end(rest);
    return length;
}

// NOLINTEND(*-reserved-identifier, cert-*, misc-unused-parameters, *-missing-prototypes)
