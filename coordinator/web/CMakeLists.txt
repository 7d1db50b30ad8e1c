add_module(web
  SOURCES viewer.c
  USES codec common export link model query store wire
  LIBRARIES nng)
