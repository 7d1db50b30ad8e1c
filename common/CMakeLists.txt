add_module(common
  SOURCES arena.c array.c authorities.c base.c buffer.c clock.c file.c intern.c log.c machine.c map.c options.c
          parse.c job.c redact.c launch.c supervisor.c text.c
  USES m)
