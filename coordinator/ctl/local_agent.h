// Only an agent can read a process, so a question about one on this machine starts an agent.
#pragma once

#include "common/options.h"
#include "wire/message.h"

// `options` ends with null, and `question` may be null. With no pids it looks at every process.
// The answer lives in `arena`; if it is null, the cause has been logged.
void *local_agent_ask(const char *const *options, const integer_list *pids,
                      const ProtobufCMessage *question,
                      const ProtobufCMessageDescriptor *answer_type, struct arena *arena);
