add_module(store
  SOURCES alignment.c block.c censuses.c commit.c compactor.c cut.c deaths.c job_table.c merge.c
          node_lookup.c nodes.c planner.c processes.c ray_tasks.c read.c reader.c real_clock.c
          recording.c retention.c rollup.c segment.c sources.c sql.c sums_tables.c thinning.c
          window_writer.c windows.c write.c
  USES codec common facts model rules wire
  LIBRARIES PkgConfig::sodium PkgConfig::sqlite)
foreach(name continuous schema windows upgrade merge merge_windows)
  read_watched(${name}.sql text)
  embed_text(store ${name}.sql "${text}")
endforeach()
