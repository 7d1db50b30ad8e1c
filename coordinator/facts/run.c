#include "facts/run.h"

#include "common/text.h"

static const char *const cause_names[] = {"unknown", "exit", "signal", "out-of-memory"};

const char *cause_name(Wire__Cause cause)
{
    return cause_names[(unsigned)cause < COUNT_OF(cause_names) ? cause
                                                               : WIRE__CAUSE__UNKNOWN_CAUSE];
}

Wire__Cause cause_of_name(const char *name)
{
    size_t cause = COUNT_OF(cause_names) - 1;
    while (cause && !text_equal(name, cause_names[cause]))
        cause--;
    return cause;
}
