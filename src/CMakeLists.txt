# One library for each folder, lowest first. A folder may include only from those that it names here and from
# theirs; `./dev lint` checks that, and that no process's folders reach into another's.
function(pvisor_folder folder)
  string(REPLACE "/" "_" library pvisor_${folder})
  string(REPLACE "/" "_" uses "${ARGN}")
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(${library} STATIC ${sources})
  target_link_libraries(${library} PUBLIC pvisor_options ${uses})
  # Parsing headers is most of the time of a build, and of clang-tidy, so a folder is compiled as one file.
  set_target_properties(${library} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# Tests link a clock of their own in its place.
set_source_files_properties(base/clock.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(base/compiled_fmt.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# Shared by all processes.
pvisor_folder(base fmt_headers Boost::headers nlohmann_json::nlohmann_json)
pvisor_folder(os pvisor_base)
pvisor_folder(event pvisor_os)
pvisor_folder(stream pvisor_event)
pvisor_folder(lockdown pvisor_os PkgConfig::seccomp)
pvisor_folder(policy pvisor_base PkgConfig::idn2)
pvisor_folder(url pvisor_policy Boost::url)
pvisor_folder(record pvisor_os pvisor_policy)
pvisor_folder(control pvisor_event pvisor_record)

# The engine.
pvisor_folder(engine/packet pvisor_base)
pvisor_folder(engine/message pvisor_base resolv)
pvisor_folder(engine/inspect pvisor_engine/message PkgConfig::nghttp2)
pvisor_folder(engine/resolver pvisor_control pvisor_engine/message PkgConfig::cares)
pvisor_folder(engine/tls pvisor_policy pvisor_stream OpenSSL::SSL)
pvisor_folder(engine/flow pvisor_record pvisor_stream pvisor_engine/inspect)
pvisor_folder(engine/egress pvisor_engine/flow pvisor_engine/resolver)
pvisor_folder(engine/dns pvisor_engine/egress)
pvisor_folder(engine/dispatch pvisor_engine/dns)
pvisor_folder(engine/stack pvisor_engine/dispatch pvisor_engine/packet lwip)
pvisor_folder(engine/http pvisor_engine/egress pvisor_engine/tls pvisor_url)
pvisor_folder(engine/proxy pvisor_engine/http)
pvisor_folder(engine/gateway pvisor_engine/http)
pvisor_folder(engine/daemon pvisor_engine/gateway pvisor_engine/proxy pvisor_engine/stack pvisor_lockdown spdlog_headers)

# The sandbox.
pvisor_folder(sandbox/confine pvisor_control pvisor_lockdown)
pvisor_folder(sandbox/files pvisor_control)
pvisor_folder(sandbox/network pvisor_stream)
pvisor_folder(sandbox/supervisor pvisor_event)
pvisor_folder(sandbox/broker pvisor_control pvisor_sandbox/supervisor)
pvisor_folder(sandbox/vm_init pvisor_sandbox/files pvisor_sandbox/network)
pvisor_folder(sandbox/vm pvisor_sandbox/vm_init)
pvisor_folder(sandbox/init pvisor_sandbox/broker pvisor_sandbox/confine pvisor_sandbox/vm)

# The launcher.
pvisor_folder(launcher/config pvisor_control pvisor_url toml_headers resolv)
pvisor_folder(launcher/client pvisor_control)
pvisor_folder(launcher/plan pvisor_launcher/config)
pvisor_folder(launcher/vm_image pvisor_os PkgConfig::lzma)
pvisor_folder(launcher/executor pvisor_launcher/plan pvisor_launcher/vm_image)
pvisor_folder(launcher/run pvisor_launcher/client pvisor_launcher/executor)
pvisor_folder(launcher/doctor pvisor_launcher/run)
pvisor_folder(launcher/cli pvisor_launcher/config)
pvisor_folder(launcher/commands pvisor_launcher/cli pvisor_launcher/doctor PkgConfig::psl)

function(pvisor_program name folder)
  add_executable(${name} ${folder}/main.cpp)
  target_link_libraries(${name} ${ARGN})
  if(NOT PVISOR_SANITIZE)
    target_link_options(${name} PRIVATE -static-libstdc++ -static-libgcc)
  endif()
endfunction()

# Takes our archives without the shared libraries behind them, which only code that it never calls would need.
function(pvisor_init_program name folder)
  pvisor_program(${name} ${folder} pvisor_options)
  foreach(library ${ARGN} sandbox_vm_init sandbox_files sandbox_network control record policy stream event os base)
    target_link_libraries(${name} $<TARGET_FILE:pvisor_${library}>)
  endforeach()
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PVISOR_PRIVATE_DIR})
endfunction()

pvisor_program(pvisor launcher/commands pvisor_launcher_commands)
pvisor_program(pvisord engine/daemon pvisor_engine_daemon)
pvisor_init_program(sandbox-init sandbox/init
                    sandbox_init sandbox_broker sandbox_supervisor sandbox_confine sandbox_vm lockdown)
target_link_libraries(sandbox-init PkgConfig::seccomp)
if(PVISOR_SANITIZE)
  target_link_libraries(sandbox-init pvisor_policy)  # The sanitizers' tables keep all code alive.
else()
  pvisor_init_program(guest-init sandbox/vm_init)
  target_link_options(guest-init PRIVATE -static -s)
endif()
