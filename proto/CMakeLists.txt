generate_messages(messages proto batch link)
add_module(proto
  SOURCES address.c client.c connection.c decoder.c dictionary.c encoder.c endpoint.c envelope.c gauge.c
          labels.c loop.c message.c noise.c operation.c ray_jobs.c role.c sample.c server.c tls_lock.c token.c
          ${messages}
  USES common PkgConfig::protobuf PkgConfig::sodium PkgConfig::uv
  PRIVATE nng PkgConfig::zstd ${CMAKE_DL_LIBS})
target_include_directories(proto SYSTEM PUBLIC ${PROJECT_BINARY_DIR}/generated)
