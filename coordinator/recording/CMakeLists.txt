add_module(recording
  SOURCES blobs.c deaths.c forget.c nodes.c processes.c ray_tasks.c read.c recording.c seal.c
          sources.c sql.c write.c
  USES proto PRIVATE PkgConfig::sqlite)
read_watched(schema.sql schema)
embed_text(recording schema.sql "${schema}")
