// The cores of the machines that a job runs on, and who uses them.
#pragma once

#include "findings/rules.h"

// Means over the sampled time, in cores. Nodes on one machine have the same.
struct cores {
    double count, used;
    double used_by_job; // its sampled processes' threads, native ones too, and their brief children
};

// One for each node. Free it.
struct cores *cores_by_node(const struct analysis *analysis);
// Of the job's machines together.
struct cores cores_in_all(const struct analysis *analysis);
