#include "common/base.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void error_format(struct error *error, const char *format, ...)
{
    struct error fresh;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.text, sizeof fresh.text, format, arguments);
    va_end(arguments);
    *error = fresh;
}

static void *require(void *memory)
{
    if (!memory) {
        fputs("out of memory\n", stderr);
        abort();
    }
    return memory;
}

void *allocate(size_t count, size_t size)
{
    return require(calloc(MAX(count, 1), size));
}

void *reallocate(void *old, size_t count, size_t size)
{
    size_t bytes; // glibc has reallocarray() only from 2.26
    return require(__builtin_mul_overflow(MAX(count, 1), size, &bytes) ? NULL
                                                                       : realloc(old, bytes));
}

void *duplicate(const void *bytes, size_t size)
{
    void *copy = allocate(size + 1, 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

int64_t greatest_common_divisor(int64_t a, int64_t b)
{
    for (int64_t rest; b; a = b, b = rest)
        rest = a % b;
    return llabs(a);
}
