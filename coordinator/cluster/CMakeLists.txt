add_module(cluster SOURCES cluster.c intake.c order.c roster.c schedule.c USES recording)
