add_module(codec
  SOURCES decoder.c encoder.c
  USES common model wire)
