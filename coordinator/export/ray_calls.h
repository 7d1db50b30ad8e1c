// Ray's calls that wait or move data, whose frames have names that say little.
#pragma once

// "ray.get" and the like, or null for any other frame.
const char *ray_call_name(const char *function, const char *file);
