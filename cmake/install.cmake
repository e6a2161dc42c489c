include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# The RUNPATH keeps the linked OpenBLAS's folder, or the loader would take the system's default.
set_target_properties(opx PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

install(TARGETS opx EXPORT opx INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(TARGET opx_command)
  install(TARGETS opx_command opx_preload LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/opx)
endif()
install(DIRECTORY include/opx TYPE INCLUDE)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/opx)

# Every dependency is private, so the exported target is the whole package file.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/opx)
install(EXPORT opx NAMESPACE opx:: FILE opxConfig.cmake DESTINATION ${package_folder})
# Source that was written against one release compiles against every later one.
write_basic_package_version_file(opxConfigVersion.cmake VERSION ${PROJECT_VERSION} COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/opxConfigVersion.cmake DESTINATION ${package_folder})

# Only the site has the C++ reference. ./dev docs and ./dev package build it.
install(DIRECTORY build/site/ DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/opx/html OPTIONAL)
