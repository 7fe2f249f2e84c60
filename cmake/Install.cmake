# What is installed, and the packages. The programs find their files relative to themselves, so any prefix works.

set(PVISOR_KERNEL_DIR ${PROJECT_SOURCE_DIR}/build/deps/kernel CACHE PATH
    "An unpacked kernel package to install for VMs. Without one, pvisor looks for the system's own")

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/pvisor ${PVISOR_PRIVATE_DIR})
foreach(data agents files presets)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/config/${data} ${PROJECT_BINARY_DIR}/share/pvisor/${data} SYMBOLIC)
endforeach()
file(CREATE_LINK ${PVISOR_KERNEL_DIR} ${PVISOR_PRIVATE_DIR}/kernel SYMBOLIC)
if(PVISOR_SANITIZE)
  return()
endif()

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
function(pvisor_generate what destination name)
  add_custom_command(OUTPUT ${generated}/${what} COMMAND pvisor generate ${what} > ${generated}/${what} DEPENDS pvisor)
  add_custom_target(generate_${what} ALL DEPENDS ${generated}/${what})
  install(FILES ${generated}/${what} DESTINATION ${destination} RENAME ${name})
endfunction()
pvisor_generate(man share/man/man1 pvisor.1)
pvisor_generate(bash share/bash-completion/completions pvisor)
pvisor_generate(zsh share/zsh/vendor-completions _pvisor)
pvisor_generate(fish share/fish/vendor_completions.d pvisor.fish)

install(TARGETS pvisor pvisord DESTINATION bin)
install(TARGETS sandbox-init guest-init write-patch DESTINATION lib/pvisor)
install(DIRECTORY config/files config/presets DESTINATION share/pvisor)
install(DIRECTORY config/agents DESTINATION share/pvisor USE_SOURCE_PERMISSIONS)
install(DIRECTORY config/examples docs/ DESTINATION share/doc/pvisor PATTERN "*.1" EXCLUDE)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/pvisor)
install(FILES ${LWIP_SOURCE_DIR}/COPYING DESTINATION share/doc/pvisor RENAME lwip-copyright)
install(FILES docs/pvisord.1 DESTINATION share/man/man1)

# These depend on the prefix, and on the kind of package, which are known only when installing.
configure_file(cmake/InstallScript.cmake.in InstallScript.cmake @ONLY)
install(SCRIPT ${PROJECT_BINARY_DIR}/InstallScript.cmake)

# The tarball brings the libraries that other distributions may lack, or have in another version.
set_target_properties(pvisor pvisord PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/pvisor/libraries")
set_target_properties(sandbox-init write-patch PROPERTIES INSTALL_RPATH "$ORIGIN/libraries")
foreach(program pvisor pvisord sandbox-init write-patch)
  target_link_options(${program} PRIVATE LINKER:--disable-new-dtags)
endforeach()
install(SCRIPT cmake/BundleLibraries.cmake COMPONENT libraries EXCLUDE_FROM_ALL)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The pvisor developers")
set(CPACK_STRIP_FILES ON)
set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/cmake/Package.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(qemu_for_x86_64 qemu-system-x86)
set(qemu_for_aarch64 qemu-system-arm)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
    "${qemu_for_${CMAKE_SYSTEM_PROCESSOR}} (>= 1:7.2), virtiofsd | qemu-system-common (<< 1:8), xz-utils, zstd, ca-certificates")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/cmake/deb/postinst ${PROJECT_SOURCE_DIR}/cmake/deb/prerm)
set(CPACK_SYSTEM_NAME Linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_DEBIAN_PACKAGE_SUGGESTS podman)
include(CPack)
