add_module(uplink SOURCES spool.c uplink.c USES proto)
