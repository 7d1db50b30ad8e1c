add_module(service SOURCES flags.c results.c service.c USES cluster export ray)
