find_package(Threads REQUIRED)

add_executable(runtime_worker Worker.cpp)
target_link_libraries(runtime_worker PRIVATE kiln_options kiln)

kiln_add_test(runtime_test
  SOURCES
    AdviceTest.cpp
    ArgumentsTest.cpp
    BatchSizeTest.cpp
    CacheTest.cpp
    CarelessCallerTest.cpp
    CoverageTest.cpp
    DiskCacheTest.cpp
    ForkTest.cpp
    LaunchTest.cpp
    OverlapTest.cpp
    PathsTest.cpp
    ReflectionTest.cpp
    StopTest.cpp
    ThreadsTest.cpp
    UnmappedTest.cpp
  LINKS kiln Threads::Threads)
add_dependencies(runtime_test runtime_worker)

kiln_add_test(compile_time_test SOURCES CompileTimeTest.cpp LINKS kiln)

kiln_add_test(runtime_interface_test SOURCES FormulasTest.cpp InterfaceTest.cpp LINKS kiln_jit)
target_compile_options(runtime_interface_test PRIVATE -fno-exceptions)

add_executable(runtime_c_test CAbiTest.c)
target_link_libraries(runtime_c_test PRIVATE kiln_options kiln)
add_test(NAME runtime_c_test COMMAND runtime_c_test)
set_tests_properties(runtime_c_test PROPERTIES ENVIRONMENT KILN_CACHE_DIR=)

if(TARGET kiln_cuda_header)
  target_sources(runtime_test PRIVATE GpuTest.cpp)
  target_link_libraries(runtime_test PRIVATE kiln_cuda_header ${CMAKE_DL_LIBS})

  # Kiln's `dlopen` finds it by its name, since the test has already loaded it.
  add_library(mock_driver SHARED MockCode.cpp MockDriver.cpp)
  target_include_directories(mock_driver PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(mock_driver PRIVATE kiln_options PUBLIC kiln_cuda_header)
  set_target_properties(mock_driver PROPERTIES
    OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mock)
  kiln_add_test(runtime_hardware_test SOURCES HardwareTest.cpp LINKS kiln mock_driver)
  kiln_add_test(runtime_mock_test
    SOURCES ContextTest.cpp MockDriverTest.cpp StreamsTest.cpp
    LINKS kiln mock_driver)
  kiln_add_test(runtime_launch_shape_test SOURCES FitRegistersTest.cpp LaunchShapeTest.cpp
    LINKS kiln_launch kiln_cpu mock_driver)
  target_compile_options(runtime_launch_shape_test PRIVATE -fno-exceptions)
else()
  message(STATUS "Found no cuda.h: leaving out the tests that call or imitate the CUDA driver")
endif()

# Built and run only on request: the runtime's own sources under ThreadSanitizer, with the
# compiler's archives as they are. Three files of those come too, for locks that the sanitizer must
# see: the fork guard's, and those of the statics in `hostKey` and `Machine::standard`.
add_executable(runtime_tsan_test EXCLUDE_FROM_ALL
  ThreadsTest.cpp ${PROJECT_SOURCE_DIR}/codegen/host/HostBackend.cpp
  ${PROJECT_SOURCE_DIR}/support/ForkGuard.cpp ${PROJECT_SOURCE_DIR}/support/Machine.cpp)
foreach(target kiln kiln_api kiln_jit kiln_bundle kiln_launch kiln_device kiln_cpu kiln_interface)
  get_target_property(folder ${target} SOURCE_DIR)
  get_target_property(sources ${target} SOURCES)
  list(TRANSFORM sources PREPEND ${folder}/ REGEX "^[^/]")
  target_sources(runtime_tsan_test PRIVATE ${sources})
endforeach()
target_compile_definitions(runtime_tsan_test PRIVATE $<TARGET_PROPERTY:kiln_api,COMPILE_DEFINITIONS>)
target_include_directories(runtime_tsan_test PRIVATE ${PROJECT_SOURCE_DIR}/runtime/include)
target_compile_options(runtime_tsan_test PRIVATE -fsanitize=thread -g1)
target_link_options(runtime_tsan_test PRIVATE -fsanitize=thread LINKER:--build-id)
target_link_libraries(runtime_tsan_test PRIVATE kiln_jit GTest::gmock_main)
