cmake_minimum_required(VERSION 3.21)
project(profcoord VERSION 0.1.0 LANGUAGES C)

option(PROFCOORD_TESTS "Build the unit tests and fuzzers" OFF)
option(PROFCOORD_WERROR "Treat warnings as errors" OFF)
option(PROFCOORD_SANITIZE "Build with ASan and UBSan" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g") # Assertions stay on.
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_compile_definitions(_GNU_SOURCE PROFCOORD_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    -Werror=unused-result -fstack-protector-strong)
# So that text and arithmetic behave there as on x86-64, where most tests run.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  add_compile_options(-fsigned-char -ffp-contract=off)
endif()
if(PROFCOORD_WERROR)
  add_compile_options(-Werror)
endif()
if(PROFCOORD_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
  # As a shared library beside ASan's, GCC's UBSan ignores log_path.
  if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    add_link_options(-static-libasan -static-libubsan)
  endif()
endif()

include(cmake/dependencies.cmake)
include(cmake/embed.cmake)
include(cmake/module.cmake)

add_subdirectory(common)
add_subdirectory(proto)
add_subdirectory(agent)
add_subdirectory(coordinator)
if(PROFCOORD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

include(cmake/install.cmake)
