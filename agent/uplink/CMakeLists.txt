add_module(uplink
  SOURCES spool.c uplink.c uplink_io.c
  USES common link model wire)
