add_subdirectory(tensorfile)
add_subdirectory(kiln-opt)
