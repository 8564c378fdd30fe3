# Runs at install time. A wheel holds no links, so it gets `library` once, under its `soname`.
# `programs` go in a folder below that.

function(install_binary source folder name)
  set(folder ${CMAKE_INSTALL_PREFIX}/${folder})
  file(INSTALL ${source} DESTINATION ${folder} TYPE PROGRAM RENAME ${name})
  set(installed $ENV{DESTDIR}${folder}/${name})
  if(CMAKE_INSTALL_DO_STRIP AND strip)
    execute_process(COMMAND ${strip} ${installed} COMMAND_ERROR_IS_FATAL ANY)
  endif()

  # Absolute folders stay, since a conda environment's libstdc++ may be in one. An empty entry, with
  # which CMake pads the paths of a build, would mean the working directory.
  file(READ_ELF ${installed} RPATH rpath RUNPATH runpath)
  set(folders ${rpath} ${runpath})
  if(folders)
    list(FILTER folders INCLUDE REGEX "^/")
    list(PREPEND folders ${ARGN})
    list(JOIN folders : folders)
    file(RPATH_SET FILE ${installed} NEW_RPATH "${folders}")
  endif()
endfunction()

install_binary(${library} kiln ${soname})
foreach(program IN LISTS programs)
  cmake_path(GET program FILENAME name)
  install_binary(${program} kiln/bin ${name} $ORIGIN/..)
endforeach()
