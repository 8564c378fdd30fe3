kiln_add_component(kiln_launch
  SOURCES
    Binding.cpp
    Call.cpp
    KernelHandle.cpp
    Launch.cpp
    Placement.cpp
    Plan.cpp
    PlanCache.cpp
    Prepared.cpp
    Scalar.cpp
    ShapeClass.cpp
    Streams.cpp
    Variant.cpp
    VariantSource.cpp
    View.cpp
    Widths.cpp
  LINKS kiln_device)
