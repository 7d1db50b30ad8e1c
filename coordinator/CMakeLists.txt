add_subdirectory(recording)
add_subdirectory(cluster)
add_subdirectory(analysis)
add_subdirectory(export)
add_subdirectory(service)
add_subdirectory(ctl)

add_executable(profcoord main.c)
target_link_libraries(profcoord PRIVATE service)
