generate_messages(messages export perfetto pprof)
add_module(export
  SOURCES chrome.c curves.c dataset.c export.c findings.c flamegraph.c fold.c glance.c gzip.c html.c lanes.c lineup.c perfetto.c
          pprof.c raw.c rows.c speedscope.c split.c summary.c tasks_csv.c timeline.c tracks.c ${messages}
  USES diagnosis PRIVATE PkgConfig::zlib)

# The page's modules become one script, so each must come after those that it imports.
set(script)
foreach(name dom model view filter tasks findings overview flame source lanes paint timeline main)
  read_watched(page/${name}.js text)
  string(REGEX REPLACE "\nimport [^;]*;" "" text "${text}")
  string(APPEND script "${text}")
endforeach()
read_watched(page/page.css style)
read_watched(page/page.html page)
string(REPLACE "/*STYLE*/" "${style}" page "${page}")
string(REPLACE "/*SCRIPT*/" "${script}" page "${page}")
embed_text(export page.html "${page}")
