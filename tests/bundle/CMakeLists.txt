set(released_bundle RELEASED_BUNDLE="${PROJECT_SOURCE_DIR}/tests/released/bundle-1/kernels.kilnb")

kiln_add_test(bundle_file_test SOURCES DamageTest.cpp LINKS kiln_bundle)
target_compile_definitions(bundle_file_test PRIVATE ${released_bundle})
target_compile_options(bundle_file_test PRIVATE -fno-exceptions)

kiln_add_test(bundle_gpu_test SOURCES GpuTest.cpp LINKS kiln)
target_compile_definitions(bundle_gpu_test PRIVATE ${released_bundle})

add_test(NAME small_library
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/small_library.sh
          $<TARGET_FILE:kiln_runtime> $<TARGET_FILE:kiln>)

# Never built here: it gives the linters the example's generated headers. tests/package builds it.
add_executable(bundle_example EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/embedded_bundle.cpp)
target_link_libraries(bundle_example PRIVATE Kiln::runtime)
kiln_add_bundle(bundle_example logprob SOURCE logprob.forward)
kiln_add_bundle(bundle_example matmul SOURCE ${PROJECT_SOURCE_DIR}/examples/kernels/matmul.kiln)

if(NOT TARGET kiln_cuda_header)
  return()
endif()

kiln_add_test(bundle_mock_test SOURCES ChoicesTest.cpp VariantsTest.cpp LINKS kiln mock_driver)

add_library(bundle_plugin_objects OBJECT Plugin.c)
target_link_libraries(bundle_plugin_objects PUBLIC kiln_options Kiln::runtime)
kiln_add_bundle(bundle_plugin_objects accept SOURCE sampling.accept)
add_library(bundle_plugin MODULE)
target_link_libraries(bundle_plugin PRIVATE bundle_plugin_objects)

kiln_add_test(bundle_runtime_test SOURCES RuntimeTest.cpp
  LINKS Kiln::runtime mock_driver ${CMAKE_DL_LIBS})
target_compile_definitions(bundle_runtime_test PRIVATE
  ${released_bundle} PLUGIN="$<TARGET_FILE:bundle_plugin>")
add_dependencies(bundle_runtime_test bundle_plugin)
