set(generated ${PROJECT_BINARY_DIR}/generated)
set(messages)
foreach(name batch link)
  list(APPEND messages ${generated}/proto/${name}.pb-c.c ${generated}/proto/${name}.pb-c.h)
endforeach()
file(MAKE_DIRECTORY ${generated})
add_custom_command(OUTPUT ${messages} DEPENDS batch.proto link.proto
  COMMAND ${PROTOC_C} -I ${PROJECT_SOURCE_DIR} --c_out ${generated}
          ${CMAKE_CURRENT_SOURCE_DIR}/batch.proto ${CMAKE_CURRENT_SOURCE_DIR}/link.proto)

add_module(proto
  SOURCES address.c client.c connection.c decoder.c dictionary.c encoder.c endpoint.c envelope.c gauge.c
          labels.c loop.c message.c noise.c operation.c role.c sample.c server.c token.c ${messages}
  USES common PkgConfig::protobuf PkgConfig::sodium PkgConfig::uv
  PRIVATE nng PkgConfig::zstd)
target_include_directories(proto SYSTEM PUBLIC ${generated})
