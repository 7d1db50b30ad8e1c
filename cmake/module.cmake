# use_modules(TARGET MODULE...)
#
# Links the modules, and lets the target include their headers: not those of the modules that they
# use in turn.
function(use_modules target)
  foreach(module ${ARGN})
    target_include_directories(${target} PRIVATE ${PROJECT_BINARY_DIR}/include/${module})
    target_include_directories(${target} SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated/${module})
  endforeach()
  list(REMOVE_ITEM ARGN ${target})
  target_link_libraries(${target} PRIVATE ${ARGN})
endfunction()

# add_module(NAME SOURCES file... [USES module...] [LIBRARIES target...])
#
# Makes the current folder a library whose headers are included as "NAME/header.h". Each module has
# an include root of its own that holds one link, to its folder, so a header of a module that is not
# in USES cannot be found and the build fails.
function(add_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;LIBRARIES")
  set(root ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${root} ${PROJECT_BINARY_DIR}/generated/${name})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${name} SYMBOLIC)
  add_library(${name} STATIC ${arg_SOURCES})
  use_modules(${name} ${name} ${arg_USES})
  target_link_libraries(${name} PUBLIC ${arg_LIBRARIES})
  set_property(GLOBAL APPEND PROPERTY modules ${name})
endfunction()

# generate_messages(VARIABLE MODULE NAME...)
#
# Compiles each NAME.proto of the current folder, to be included as "MODULE/NAME.pb-c.h", and lists
# the results in the variable.
function(generate_messages variable module)
  set(generated ${PROJECT_BINARY_DIR}/generated/${module})
  list(TRANSFORM ARGN REPLACE ".+" "${CMAKE_CURRENT_SOURCE_DIR}/\\0.proto" OUTPUT_VARIABLE inputs)
  list(TRANSFORM ARGN REPLACE ".+" "${generated}/${module}/\\0.pb-c.c" OUTPUT_VARIABLE sources)
  list(TRANSFORM sources REPLACE "c$" "h" OUTPUT_VARIABLE headers)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR PARENT_PATH parent)
  file(MAKE_DIRECTORY ${generated})
  add_custom_command(OUTPUT ${sources} ${headers} DEPENDS ${inputs}
    COMMAND ${PROTOC_C} -I ${parent} --c_out ${generated} ${inputs})
  set(${variable} ${sources} ${headers} PARENT_SCOPE)
endfunction()
