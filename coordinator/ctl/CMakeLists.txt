add_module(ctl
  SOURCES changes.c counters.c diff.c dump.c export.c merge.c orders.c ranking.c reader.c record.c
          remote.c report.c rows.c screen.c status.c stop.c table.c token.c top.c upload.c view.c
  USES service web)

add_executable(profctl main.c)
target_link_libraries(profctl PRIVATE ctl)
