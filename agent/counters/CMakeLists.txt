add_module(counters SOURCES cgroup.c growth.c resident.c span_file.c USES os proto)
