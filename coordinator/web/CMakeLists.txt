add_module(web
  SOURCES viewer.c
  USES common export facts link model query rules wire
  LIBRARIES nng)
