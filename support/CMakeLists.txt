kiln_add_component(kiln_support
  SOURCES
    DType.cpp
    LaunchShape.cpp
    Machine.cpp
    Schedule.cpp
    Target.cpp)
