# One library for each folder, in rows. A folder may use only the folders that it names here, all of which are
# in lower rows; `./dev lint` checks its includes against this file.
function(pvisor_folder name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(pvisor_${name} STATIC ${sources})
  target_link_libraries(pvisor_${name} PUBLIC pvisor_options ${ARGN})
  # Parsing headers is most of the time of a build, and of clang-tidy, so a folder is compiled as one file.
  set_target_properties(pvisor_${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# Tests link a clock of their own in its place.
set_source_files_properties(base/clock.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(base/compiled_fmt.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# `pvisor` needs only this of its folder, and would otherwise load c-ares and nghttp2 at every start.
set_source_files_properties(egress/own_addresses.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

pvisor_folder(base fmt_headers Boost::headers nlohmann_json::nlohmann_json)

pvisor_folder(wire pvisor_base PkgConfig::nghttp2 resolv)
pvisor_folder(policy pvisor_base PkgConfig::idn2 Boost::url)
pvisor_folder(sandbox pvisor_base PkgConfig::seccomp)

pvisor_folder(dns pvisor_policy)
pvisor_folder(record pvisor_policy)
pvisor_folder(guest pvisor_sandbox)

pvisor_folder(config pvisor_dns toml_headers resolv)
pvisor_folder(control pvisor_dns pvisor_record)
pvisor_folder(egress pvisor_dns pvisor_record pvisor_wire PkgConfig::cares)
pvisor_folder(vm pvisor_guest PkgConfig::lzma)

pvisor_folder(stack pvisor_egress lwip)
pvisor_folder(http pvisor_egress OpenSSL::SSL)
pvisor_folder(broker pvisor_control pvisor_sandbox)

pvisor_folder(proxy pvisor_http)
pvisor_folder(gateway pvisor_http)

pvisor_folder(daemon pvisor_control pvisor_gateway pvisor_proxy pvisor_sandbox pvisor_stack spdlog_headers)
pvisor_folder(launch pvisor_broker pvisor_config pvisor_vm pvisor_wire)

pvisor_folder(cli pvisor_egress pvisor_launch PkgConfig::psl)

add_executable(pvisor cli/main.cpp)
target_link_libraries(pvisor pvisor_cli)
add_executable(pvisord daemon/main.cpp)
target_link_libraries(pvisord pvisor_daemon)

if(NOT PVISOR_SANITIZE)
  target_link_options(pvisor PRIVATE -static-libstdc++ -static-libgcc)
  target_link_options(pvisord PRIVATE -static-libstdc++ -static-libgcc)

  # It runs where there are no libraries, so it takes our archives without the shared ones behind them.
  add_executable(guest-init guest/main.cpp)
  target_link_libraries(guest-init pvisor_options $<TARGET_FILE:pvisor_guest> $<TARGET_FILE:pvisor_sandbox> $<TARGET_FILE:pvisor_base>)
  target_link_options(guest-init PRIVATE -static -s)
  set_target_properties(guest-init PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PVISOR_PRIVATE_DIR})
  add_dependencies(guest-init pvisor_guest)
endif()
