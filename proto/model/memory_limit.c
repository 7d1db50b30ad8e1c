#include "model/memory_limit.h"

#include "common/text.h"

#include <string.h>

#define MAX_BYTES 1e18

static bool parse(const char *text, struct memory_limit *limit)
{
    char scope[16], size[64], share[32], *end;
    if (sscanf(text, "%15[^,], %63[^,], %31[^,], %63[^,], %63[^,]", scope, size, share, limit->name,
               limit->killer) != 5)
        return false;
    double bytes = strtod(size, &end);
    bytes *= *end == 'M' ? MIB : 1;
    bytes *= strchr(end, '*') ? strtod(strchr(end, '*') + 1, NULL) : 1;
    limit->scope = text_equal(scope, "node")  ? LIMIT_OF_A_NODE
                   : text_equal(scope, "job") ? LIMIT_OF_A_JOB
                                              : LIMIT_OF_A_PROCESS;
    limit->kib = bytes > 0 && bytes < MAX_BYTES ? (int64_t)(bytes / KIB) : 0;
    limit->share = strtod(share, NULL);
    return limit->kib || limit->scope == LIMIT_OF_A_NODE;
}

bool memory_limit_next(const char **cursor, struct memory_limit *limit)
{
    for (struct label label; labels_next(cursor, &label);)
        if (text_starts_with(label.key, ".memory.") && parse(label.value, limit))
            return true;
    return false;
}

struct memory_limit memory_limit_find(const char *labels)
{
    struct memory_limit lowest = {0};
    for (struct memory_limit limit; memory_limit_next(&labels, &limit);)
        if (limit.scope != LIMIT_OF_A_NODE && (!lowest.kib || limit.kib < lowest.kib))
            lowest = limit;
    return lowest;
}
