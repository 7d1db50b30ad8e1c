add_module(web
  SOURCES answer.c question.c viewer.c
  USES common export facts findings json link model query rules wire
  LIBRARIES nng)
