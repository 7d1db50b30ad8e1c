add_module(recording
  SOURCES blobs.c commit.c deaths.c forget.c merge.c nodes.c processes.c ray_tasks.c read.c recording.c seal.c
          sources.c sql.c write.c
  USES proto PRIVATE PkgConfig::sqlite)
read_watched(schema.sql schema)
embed_text(recording schema.sql "${schema}")
read_watched(merge.sql merge)
embed_text(recording merge.sql "${merge}")
