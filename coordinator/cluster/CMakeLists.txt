add_module(cluster SOURCES cluster.c intake.c schedule.c USES recording)
