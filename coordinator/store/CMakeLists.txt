add_module(store
  SOURCES blobs.c commit.c deaths.c merge.c nodes.c processes.c ray_tasks.c read.c recording.c
          retention.c seal.c sources.c sql.c write.c
  USES codec common model wire
  LIBRARIES PkgConfig::sodium PkgConfig::sqlite)
read_watched(schema.sql schema)
embed_text(store schema.sql "${schema}")
read_watched(merge.sql merge)
embed_text(store merge.sql "${merge}")
