add_module(ctl
  SOURCES counters.c export.c orders.c reader.c record.c remote.c report.c status.c stop.c table.c token.c
          view.c
  USES service web)

add_executable(profctl main.c)
target_link_libraries(profctl PRIVATE ctl)
