add_module(upload SOURCES credentials.c exchange.c s3.c upload.c
  USES export PRIVATE PkgConfig::curl PkgConfig::sodium)
