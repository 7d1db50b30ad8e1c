add_module(ctl
  SOURCES afar.c changes.c counters.c cut.c diff.c doctor.c dump.c export.c heap.c heap_text.c jobs.c
          link_check.c local_agent.c mcp.c merge.c new_run.c orders.c ranking.c reader.c record.c
          remote.c report.c rows.c screen.c status.c steps.c stop.c table.c token.c top.c trace.c traces.c upload.c view.c
  USES common export facts findings json link mcp model push query ray rules service store trace web wire)

add_executable(profctl main.c)
use_modules(profctl common ctl export facts findings json link model query rules wire)
