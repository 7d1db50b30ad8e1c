#include "model/phase.h"

#include <strings.h>

const char *const phase_names[] = {"other", "optimizer",  "forward",    "backward",
                                   "data",  "collective", "checkpoint", "compile"};
const enum phase phases_as_shown[] = {PHASE_DATA,      PHASE_FORWARD,    PHASE_BACKWARD,
                                      PHASE_OPTIMIZER, PHASE_COLLECTIVE, PHASE_CHECKPOINT,
                                      PHASE_COMPILE,   PHASE_OTHER};

enum phase phase_from_name(const char *name)
{
    enum phase phase = PHASE_COUNT - 1;
    while (phase && strcasecmp(name, phase_names[phase]) != 0)
        phase--;
    return phase;
}
