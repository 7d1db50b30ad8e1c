# read_watched(FILE VARIABLE)
#
# Reads a file, a change to which makes CMake run again.
function(read_watched file variable)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  set(${variable} "${text}" PARENT_SCOPE)
endfunction()

# embed_text(TARGET NAME TEXT)
#
# Lets the target's sources include "NAME.inc", which lists the text's bytes and a NUL.
function(embed_text target name text)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/embedded)
  string(HEX "${text}" hex)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${hex}00")
  file(CONFIGURE OUTPUT ${folder}/${name}.inc CONTENT "${bytes}\n" @ONLY)
  target_include_directories(${target} SYSTEM PRIVATE ${folder})
endfunction()
