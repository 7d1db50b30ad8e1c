add_module(link
  SOURCES address.c client.c connection.c endpoint.c envelope.c http_server.c loop.c noise.c
          operation.c server.c tls_lock.c token.c
  USES common wire
  LIBRARIES nng PkgConfig::sodium PkgConfig::uv ${CMAKE_DL_LIBS})
