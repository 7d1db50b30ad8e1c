// Follows a path as if a folder were the root. openat2() does that only from Linux 5.6.
#pragma once

// An O_PATH descriptor of what the path leads to, never outside `root_fd`; else -1.
int rooted_path_open(int root_fd, const char *path);
