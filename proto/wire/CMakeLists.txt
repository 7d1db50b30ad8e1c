generate_messages(messages wire batch link)
add_module(wire
  SOURCES message.c ${messages}
  USES common
  LIBRARIES PkgConfig::protobuf PkgConfig::zstd)
