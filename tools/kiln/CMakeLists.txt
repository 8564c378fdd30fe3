add_executable(kiln_tool
  Call.cpp CommandLine.cpp Element.cpp Inspect.cpp KernelSource.cpp List.cpp Main.cpp Measure.cpp
  Run.cpp SourceCommands.cpp Text.cpp Value.cpp)
set_target_properties(kiln_tool PROPERTIES OUTPUT_NAME kiln)
target_link_libraries(kiln_tool PRIVATE kiln kiln_tensorfile)
