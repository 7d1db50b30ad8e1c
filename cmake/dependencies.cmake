find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

pkg_check_modules(cjson REQUIRED IMPORTED_TARGET libcjson)
pkg_check_modules(curl REQUIRED IMPORTED_TARGET libcurl)
pkg_check_modules(elf REQUIRED IMPORTED_TARGET libelf)
pkg_check_modules(protobuf REQUIRED IMPORTED_TARGET libprotobuf-c)
pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)
pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET sqlite3)
pkg_check_modules(uv REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
find_program(PROTOC_C protoc-c REQUIRED)

# nng ships no pkg-config file.
find_path(NNG_INCLUDE_DIR nng/nng.h REQUIRED)
find_library(NNG_LIBRARY nng REQUIRED)
add_library(nng INTERFACE)
target_include_directories(nng SYSTEM INTERFACE ${NNG_INCLUDE_DIR})
target_link_libraries(nng INTERFACE ${NNG_LIBRARY} Threads::Threads)
