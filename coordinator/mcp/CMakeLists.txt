add_module(mcp
  SOURCES server.c
  USES common export facts findings json model query rules wire)
