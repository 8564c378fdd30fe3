# What find_package(Kiln) gives: Kiln::kiln, Kiln::runtime, Kiln::tool and kiln_add_bundle.

include(${CMAKE_CURRENT_LIST_DIR}/KilnTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/KilnBundle.cmake)
