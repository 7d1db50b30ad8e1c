add_module(uplink SOURCES spool.c tether.c uplink.c USES proto)
