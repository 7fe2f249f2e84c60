# Copies the programs' shared libraries beside them. The C library must be the system's own.
set(root $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX})
file(GET_RUNTIME_DEPENDENCIES EXECUTABLES ${root}/bin/pvisor ${root}/bin/pvisord ${root}/lib/pvisor/sandbox-init
     RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|m|dl|rt|pthread|resolv)\\.so")
file(INSTALL ${libraries} DESTINATION ${CMAKE_INSTALL_PREFIX}/lib/pvisor/libraries FOLLOW_SYMLINK_CHAIN)
