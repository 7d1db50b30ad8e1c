# The same tree whether the prefix is /usr/local, a tarball or a virtual environment.
set(PROFCOORD_BUNDLE "" CACHE PATH "A folder of libraries to install beside the programs")

if(SKBUILD)
  set(CMAKE_INSTALL_BINDIR ${SKBUILD_SCRIPTS_DIR})
  set(CMAKE_INSTALL_DATAROOTDIR ${SKBUILD_DATA_DIR}/share)
  set(bundle_folder ${SKBUILD_DATA_DIR}/lib/profcoord)
else()
  set(bundle_folder lib/profcoord)
endif()
include(GNUInstallDirs)

set(programs profagent profcoord profctl)
install(TARGETS ${programs})
if(PROFCOORD_BUNDLE)
  install(DIRECTORY ${PROFCOORD_BUNDLE}/ DESTINATION ${bundle_folder})
  # The older kind of run path, which also holds for the libraries' own, and before LD_LIBRARY_PATH.
  # For a program that has capabilities, the loader ignores $ORIGIN.
  set_target_properties(${programs} PROPERTIES
    INSTALL_RPATH "$ORIGIN/../lib/profcoord;/usr/local/lib/profcoord")
  set_property(TARGET ${programs} APPEND PROPERTY LINK_OPTIONS LINKER:--disable-new-dtags)
endif()

foreach(program ${programs})
  set(page ${PROJECT_BINARY_DIR}/${program}.1)
  add_custom_command(OUTPUT ${page} DEPENDS ${program} cmake/manual.sh VERBATIM
    COMMAND bash ${PROJECT_SOURCE_DIR}/cmake/manual.sh $<TARGET_FILE:${program}> ${page}
            ${CMAKE_CROSSCOMPILING_EMULATOR})
  list(APPEND pages ${page})
  install(FILES deploy/completion.sh RENAME ${program}
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endforeach()
add_custom_target(manual ALL DEPENDS ${pages})
install(FILES ${pages} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

install(PROGRAMS deploy/slurm.sh RENAME profcoord-srun TYPE BIN)
install(PROGRAMS deploy/bootstrap.sh DESTINATION ${CMAKE_INSTALL_DATADIR}/profcoord)
install(FILES deploy/profagent.service deploy/profcoord.service
  DESTINATION ${CMAKE_INSTALL_DATADIR}/profcoord)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR})
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DOCDIR})
