add_module(service
  SOURCES commands.c flags.c maintenance.c results.c service.c state.c
  USES cluster common export facts findings json link model push query ray rules store wire)
