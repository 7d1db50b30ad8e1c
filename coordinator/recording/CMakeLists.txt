add_module(recording
  SOURCES blobs.c deaths.c forget.c nodes.c processes.c ray_tasks.c read.c recording.c seal.c sql.c
          write.c
  USES proto PRIVATE PkgConfig::sqlite)
embed_file(recording schema.sql)
