add_module(web
  SOURCES question.c viewer.c
  USES common export facts findings json link model query rules wire
  LIBRARIES nng)
