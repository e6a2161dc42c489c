include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

# The RUNPATH keeps the linked OpenBLAS's folder, or the loader would take the system's default.
set_target_properties(opx PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

install(TARGETS opx EXPORT opx INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(TARGET opx_command)
  install(TARGETS opx_command opx_preload LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/opx)
endif()
if(TARGET opx_command AND NOT CMAKE_CROSSCOMPILING)
  set(command $<TARGET_FILE:opx_command>)
  install(FILES ${command}.man DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 RENAME opx.1)
  install(FILES ${command}.bash DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/bash-completion/completions RENAME opx)
  install(FILES ${command}.zsh DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/zsh/site-functions RENAME _opx)
endif()
install(FILES $<TARGET_FILE:opx>-gdb.py TYPE LIB)
install(DIRECTORY include/opx TYPE INCLUDE)
# The README and its neighbours stay beside docs/, so that their links work.
file(GLOB top_pages CONFIGURE_DEPENDS *.md)
install(FILES ${top_pages} DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/opx)
install(DIRECTORY docs examples USE_SOURCE_PERMISSIONS DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/opx)

file(RELATIVE_PATH headers_from_pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/opx.pc.in opx.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/opx.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# Every dependency is private, so the exported target is the whole package file.
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/opx)
install(EXPORT opx NAMESPACE opx:: FILE opxConfig.cmake DESTINATION ${package_folder})
# Source that was written against one release compiles against every later one.
write_basic_package_version_file(opxConfigVersion.cmake VERSION ${PROJECT_VERSION} COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/opxConfigVersion.cmake DESTINATION ${package_folder})

# Only the site has the C++ reference. ./dev docs and ./dev package build it.
install(DIRECTORY build/site/ DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/opx/html OPTIONAL)
