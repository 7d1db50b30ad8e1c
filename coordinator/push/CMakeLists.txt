add_module(push
  SOURCES aws_config.c aws_services.c credentials.c exchange.c otlp_client.c otlp_cursor.c otlp_push.c
          s3.c upload.c
  USES common export facts findings json model query rules wire
  LIBRARIES PkgConfig::curl PkgConfig::sodium)
