add_module(ray SOURCES dashboard.c reply.c watch.c USES recording PRIVATE PkgConfig::cjson PkgConfig::curl)
