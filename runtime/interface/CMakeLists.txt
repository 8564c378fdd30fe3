kiln_add_component(kiln_interface
  SOURCES
    Agreement.cpp
    Bundle.cpp
    BundleFile.cpp
    Guard.cpp
    KeptBytes.cpp
    KernelInterface.cpp
    LoadedFile.cpp
    StopCheck.cpp
  LINKS kiln_support ${CMAKE_DL_LIBS})
target_include_directories(kiln_interface PUBLIC ../include)
set_property(SOURCE BundleFile.cpp PROPERTY COMPILE_DEFINITIONS KILN_VERSION="${PROJECT_VERSION}")
