add_subdirectory(os)
add_subdirectory(counters)
add_subdirectory(cpython)
add_subdirectory(frameworks)
add_subdirectory(native)
add_subdirectory(source)
add_subdirectory(discovery)
add_subdirectory(sampling)
add_subdirectory(tracing)
add_subdirectory(uplink)

add_executable(profagent agent.c main.c)
use_modules(profagent codec common counters cpython discovery frameworks link model native os rules
                      sampling source trace tracing uplink wire)
