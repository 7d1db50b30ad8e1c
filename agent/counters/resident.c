#include "counters/resident.h"

#include <stdlib.h>
#include <unistd.h>

bool resident_read(int statm_fd, struct resident *resident)
{
    enum {
        SIZE,
        RESIDENT,
        SHARED,
        DATA = 5,
        END
    };
    char text[160], *next = text;
    ssize_t length = pread(statm_fd, text, sizeof text - 1, 0);
    text[MAX(length, 0)] = 0;
    int64_t bytes[END];
    for (int i = 0; i < END; i++)
        bytes[i] = strtoll(next, &next, 10) * getpagesize();
    *resident = (struct resident){bytes[RESIDENT] - bytes[SHARED], bytes[SHARED],
                                  bytes[SIZE] - bytes[DATA]};
    return bytes[RESIDENT] > 0;
}
