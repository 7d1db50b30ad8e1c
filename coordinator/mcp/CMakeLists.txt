add_module(mcp
  SOURCES answer.c arguments.c brief_json.c diff.c function.c server.c source.c tables.c tools.c
  USES common export facts findings json model query rules wire
  LIBRARIES PkgConfig::sodium)
