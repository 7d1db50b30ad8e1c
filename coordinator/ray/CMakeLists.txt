add_module(ray
  SOURCES dashboard.c reply.c watch.c
  USES common facts link model store wire
  LIBRARIES PkgConfig::cjson PkgConfig::curl)
