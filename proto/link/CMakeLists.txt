add_module(link
  SOURCES address.c client.c connection.c endpoint.c envelope.c loop.c noise.c operation.c server.c
          tls_lock.c token.c
  USES common wire
  LIBRARIES nng PkgConfig::sodium PkgConfig::uv ${CMAKE_DL_LIBS})
target_sources(link PRIVATE http_server.c)
