# embed_file(TARGET FILE)
#
# Lets the target's sources include "FILE.inc", which lists the file's bytes and a NUL.
function(embed_file target file)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/embedded)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} hex HEX)
  string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${hex}00")
  file(CONFIGURE OUTPUT ${folder}/${file}.inc CONTENT "${bytes}\n" @ONLY)
  target_include_directories(${target} SYSTEM PRIVATE ${folder})
endfunction()
