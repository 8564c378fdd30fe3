kiln_add_component(kiln_dialect SOURCES DType.cpp)
