kiln_add_component(kiln_interface
  SOURCES Guard.cpp KernelInterface.cpp StopCheck.cpp
  LINKS kiln_support)
target_include_directories(kiln_interface PUBLIC ../include)
