add_subdirectory(tensorfile)
add_subdirectory(kiln)
add_subdirectory(kiln-opt)
add_subdirectory(benchmark)
