# CPack runs this on the staged files. In the .deb, two of them move to where Debian's gdb and zsh look.
if(NOT CPACK_GENERATOR STREQUAL DEB)
  return()
endif()

set(root ${CPACK_TEMPORARY_DIRECTORY})
set(share ${root}${CPACK_PACKAGING_INSTALL_PREFIX}/share)

# gdb trusts a script without being told to only if it is under auto-load, at the library's own path.
file(GLOB_RECURSE script RELATIVE ${root} ${root}/*-gdb.py)
cmake_path(GET script PARENT_PATH folder)
file(MAKE_DIRECTORY ${share}/gdb/auto-load/${folder})
file(RENAME ${root}/${script} ${share}/gdb/auto-load/${script})

if(EXISTS ${share}/zsh/site-functions)
  file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
endif()
