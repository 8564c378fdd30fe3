# What `cmake --install` and CPack lay out. Every path in it is relative, so it can be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

file(RELATIVE_PATH lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(kiln_tool kiln_quantize PROPERTIES INSTALL_RPATH $ORIGIN/${lib_from_bin})
set_target_properties(kiln_tool PROPERTIES EXPORT_NAME tool)
add_executable(Kiln::tool ALIAS kiln_tool)

install(TARGETS kiln kiln_runtime kiln_tool EXPORT Kiln
  INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS kiln_quantize)
install(DIRECTORY runtime/include/kiln TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/kiln)
install(DIRECTORY licenses DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/kiln)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Kiln)
install(EXPORT Kiln NAMESPACE Kiln:: FILE KilnTargets.cmake DESTINATION ${package_dir})
write_basic_package_version_file(KilnConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/KilnBundle.cmake cmake/KilnConfig.cmake cmake/KilnEmbed.cmake
  ${PROJECT_BINARY_DIR}/KilnConfigVersion.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH include_from_pkgconfig
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(library kiln kiln_runtime)
  configure_file(cmake/kiln.pc.in ${library}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${library}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME kiln-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
