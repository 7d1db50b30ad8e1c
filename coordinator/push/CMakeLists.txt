add_module(push
  SOURCES aws_config.c aws_services.c credentials.c exchange.c s3.c upload.c
  USES codec common export findings json model query store wire
  LIBRARIES PkgConfig::curl PkgConfig::sodium)
