// What every file needs: attributes, errors, and allocation that cannot fail.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)
// The sign of a - b, for qsort.
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

int64_t greatest_common_divisor(int64_t a, int64_t b);

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

enum exit_status {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_INCOMPLETE = 3,
};

// One line for the user: the cause, then the cure.
struct error {
    char text[512];
};

// The arguments may point into `error`, which is how a caller adds context.
void error_format(struct error *error, const char *format, ...) PRINTF_LIKE(2);

// Fills `error` and is false: `return FAIL(error, "cannot open %s: %m", path);`
#define FAIL(error, ...) (error_format(error, __VA_ARGS__), false)

// Sizes from outside are bounded before they get here, so running out of memory ends the program.
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull)); // zeroed
void *reallocate(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
void *duplicate(const void *bytes, size_t size) __attribute__((returns_nonnull)); // adds a NUL

#define NEW(type) ((type *)allocate(1, sizeof(type)))
