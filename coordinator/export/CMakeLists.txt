generate_messages(messages export otlp perfetto pprof)
add_module(export
  SOURCES checks.c chrome.c comparison.c curves.c dump_groups.c export.c findings.c flamegraph.c
          fold.c gzip.c heaps.c jobs.c lanes.c perfetto.c pprof.c raw.c ray_calls.c rows.c speedscope.c
          otlp.c otlp_samples.c review.c
          split.c steps.c summary.c tasks_csv.c timeline.c top_snapshot.c traced_gpus.c tracks.c ${messages}
          page/catalog.c page/dataset.c page/downsample.c page/html.c page/series.c page/sources.c page/sums.c
          page/tasks.c page/timeline.c page/training.c page/writer.c
  USES codec common facts findings json model query rules wire
  LIBRARIES PkgConfig::zlib)

# The page's modules become one script, so each must come after those that it imports.
set(script)
foreach(name dom format tips model view answers cells charts table flame source functions task_figures durations
    tasks heat_map step training memory compare pictures findings overview header lanes paint timeline panel keys main)
  read_watched(../web/page/${name}.js text)
  string(REGEX REPLACE "\nimport [^;]*;" "" text "${text}")
  string(APPEND script "${text}")
endforeach()
read_watched(../web/page/page.css style)
read_watched(../web/page/page.html page)
string(REPLACE "/*STYLE*/" "${style}" page "${page}")
string(REPLACE "/*SCRIPT*/" "${script}" page "${page}")
embed_text(export page.html "${page}")
