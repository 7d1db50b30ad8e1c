add_module(cluster
  SOURCES cluster.c intake.c node_table.c order.c schedule.c
  USES common facts link model store wire)
