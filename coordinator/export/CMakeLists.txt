add_module(export SOURCES chrome.c export.c raw.c speedscope.c summary.c
  USES analysis PkgConfig::cjson)
