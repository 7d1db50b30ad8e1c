add_module(json
  SOURCES json.c
  USES common
  LIBRARIES PkgConfig::cjson)
