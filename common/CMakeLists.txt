add_module(common
  SOURCES arena.c array.c authorities.c base.c buffer.c capture.c clock.c file.c intern.c job.c launch.c
          log.c machine.c map.c moment.c options.c parse.c redact.c supervisor.c text.c
          time_slice.c
  LIBRARIES m)
add_subdirectory(json)
