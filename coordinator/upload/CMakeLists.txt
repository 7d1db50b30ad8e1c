add_module(upload SOURCES aws_config.c aws_services.c credentials.c exchange.c s3.c upload.c
  USES export PRIVATE PkgConfig::curl PkgConfig::sodium)
