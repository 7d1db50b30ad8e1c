add_module(uplink
  SOURCES handover.c leftovers.c probe_burst.c requests.c spool.c spool_file.c uplink.c
          uplink_io.c
  USES common link model wire
  LIBRARIES PkgConfig::sodium)
