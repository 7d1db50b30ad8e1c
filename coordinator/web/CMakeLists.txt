add_module(web SOURCES viewer.c USES export PRIVATE nng)
