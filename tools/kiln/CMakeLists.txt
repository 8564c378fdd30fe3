add_library(kiln_commands STATIC
  Bundle.cpp Cache.cpp Call.cpp Check.cpp CommandLine.cpp Compile.cpp Element.cpp Inspect.cpp
  KernelSource.cpp List.cpp Measure.cpp Run.cpp Text.cpp Value.cpp)
target_link_libraries(kiln_commands PUBLIC kiln kiln_tensorfile)

add_executable(kiln_tool Main.cpp)
set_target_properties(kiln_tool PROPERTIES OUTPUT_NAME kiln)
target_link_libraries(kiln_tool PRIVATE kiln_commands)
