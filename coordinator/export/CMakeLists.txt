add_module(export SOURCES chrome.c export.c lanes.c raw.c speedscope.c summary.c tasks_csv.c trace.c
  USES analysis PkgConfig::cjson)
