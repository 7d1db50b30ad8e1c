add_module(trace
  SOURCES json_stream.c torch_trace.c
  USES common json model wire
  LIBRARIES PkgConfig::cjson PkgConfig::zlib)
