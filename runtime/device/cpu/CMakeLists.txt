find_package(Threads REQUIRED)

kiln_add_component(kiln_cpu
  SOURCES
    Checker.cpp
    CpuKernel.cpp
    ElementIndex.cpp
    Job.cpp
    LinkedObject.cpp
    Reporter.cpp
    Spread.cpp
    TensorChecker.cpp
    Worker.cpp
  LINKS kiln_support LLVMOrcJIT Threads::Threads)
