add_subdirectory(wire)
add_subdirectory(model)
add_subdirectory(codec)
add_subdirectory(link)
