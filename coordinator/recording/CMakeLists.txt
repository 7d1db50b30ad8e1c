add_module(recording SOURCES read.c recording.c seal.c sql.c write.c
  USES proto PRIVATE PkgConfig::sqlite)
