// Answers one question for profctl, with no coordinator. Each writes a message to standard output,
// and returns the exit status.
#pragma once

#include "agent.h"

int one_shot_checkup(const struct agent_settings *settings);
int one_shot_dump(const struct agent_settings *settings);
int one_shot_heap(const struct agent_settings *settings); // whose order is on standard input
