add_module(cluster
  SOURCES cluster.c intake.c node_table.c order.c overload.c requests.c schedule.c
  USES common facts link model store wire)
