add_subdirectory(os)
add_subdirectory(counters)
add_subdirectory(cpython)
add_subdirectory(frameworks)
add_subdirectory(sampling)
add_subdirectory(uplink)

add_executable(profagent agent.c command.c main.c)
target_link_libraries(profagent PRIVATE sampling uplink)
