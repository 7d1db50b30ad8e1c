# add_module(NAME SOURCES file... [USES target...] [PRIVATE target...])
#
# Makes the current folder a library whose headers are included as "NAME/header.h". Each module has
# an include root of its own that holds one link, to its folder, so a header of a module that is not
# in USES cannot be found and the build fails.
function(add_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;PRIVATE")
  set(root ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${name} SYMBOLIC)
  add_library(${name} STATIC ${arg_SOURCES})
  target_include_directories(${name} PUBLIC ${root})
  target_link_libraries(${name} PUBLIC ${arg_USES} PRIVATE ${arg_PRIVATE})
endfunction()
