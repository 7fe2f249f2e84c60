# Read by CPack once for each kind of package.
if(CPACK_GENERATOR STREQUAL "TGZ")
  list(GET CPACK_INSTALL_CMAKE_PROJECTS 0 build_folder)
  list(APPEND CPACK_INSTALL_CMAKE_PROJECTS ${build_folder} pvisor libraries /)
else()
  set(ENV{PVISOR_FINAL_PREFIX} /usr)
endif()
