add_module(service SOURCES commands.c flags.c results.c service.c upkeep.c
  USES cluster export ray upload)
