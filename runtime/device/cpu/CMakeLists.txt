find_package(Threads REQUIRED)

kiln_add_component(kiln_cpu
  SOURCES
    Checker.cpp
    CopyUnit.cpp
    CpuKernel.cpp
    ElementIndex.cpp
    Job.cpp
    LinkedObject.cpp
    MatrixUnit.cpp
    Reporter.cpp
    SpecialFunctions.cpp
    Spread.cpp
    StopFlag.cpp
    TensorChecker.cpp
    TensorCores.cpp
    UnitCall.cpp
    Worker.cpp
  LINKS kiln_interface LLVMOrcJIT Threads::Threads)
