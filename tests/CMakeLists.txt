# `ninja tests` builds these; a plain build does not.
find_package(GTest REQUIRED)
add_custom_target(tests)

function(pvisor_test_program name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${name} EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(${name} ${ARGN})
  target_include_directories(${name} PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
  target_compile_definitions(${name} PRIVATE PVISOR_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_compile_options(${name} PRIVATE -O0 -U_FORTIFY_SOURCE)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# An engine's surroundings, faked: the clock, the resolver, the connector and a guest's link.
add_library(fakes OBJECT EXCLUDE_FROM_ALL fakes/fakes.cpp fakes/virtio_card.cpp)
target_link_libraries(fakes pvisor_engine_daemon)
target_include_directories(fakes PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})

add_library(fuzz_targets OBJECT EXCLUDE_FROM_ALL fuzz/request_targets.cpp fuzz/ring_target.cpp fuzz/targets.cpp)
target_link_libraries(fuzz_targets fakes pvisor_launcher_config)

if(PVISOR_FUZZ)
  add_executable(fuzzer fuzz/main.cpp)
  target_link_libraries(fuzzer fuzz_targets fakes)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  return()
endif()

pvisor_test_program(unit_tests unit pvisor_launcher_project pvisor_launcher_run pvisor_engine_daemon GTest::gmock_main)
pvisor_test_program(stack_tests stack fuzz_targets fakes GTest::gmock_main)
add_dependencies(tests unit_tests stack_tests)
if(PVISOR_SANITIZE)
  return()
endif()

set(probes ${PROJECT_BINARY_DIR}/probes)
set(probe_sources ${CMAKE_CURRENT_SOURCE_DIR}/world/probes)
file(MAKE_DIRECTORY ${probes})
add_custom_command(OUTPUT ${probes}/musl-probe DEPENDS world/probes/musl_probe.c
                   COMMAND musl-gcc -static -O1 -Wall -Wextra $<$<BOOL:${PVISOR_WERROR}>:-Werror>
                           ${probe_sources}/musl_probe.c -o ${probes}/musl-probe COMMAND_EXPAND_LISTS)
add_custom_command(OUTPUT ${probes}/go-probe DEPENDS world/probes/go_probe.go
                   COMMAND env CGO_ENABLED=0 GOCACHE=${PROJECT_BINARY_DIR}/go-cache go build -o ${probes}/go-probe ${probe_sources}/go_probe.go)
add_custom_target(probes DEPENDS ${probes}/musl-probe ${probes}/go-probe)

add_library(world STATIC EXCLUDE_FROM_ALL world/world.cpp)
target_link_libraries(world pvisor_os)
target_compile_definitions(world PRIVATE PVISOR_SOURCE_DIR="${PROJECT_SOURCE_DIR}" PVISOR_BUILD_DIR="${PROJECT_BINARY_DIR}")
add_dependencies(world probes)

pvisor_test_program(system_tests system world GTest::gmock)
add_dependencies(tests system_tests)

# Runs a shell script in the test world: the benchmarks, the soak test, or one of your own.
add_executable(in_world EXCLUDE_FROM_ALL world/main.cpp)
target_link_libraries(in_world world)

add_executable(tap-shim EXCLUDE_FROM_ALL bench/tap_shim.cpp fakes/virtio_card.cpp)
target_include_directories(tap-shim PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tap-shim pvisor_os)
set_target_properties(tap-shim PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${probes})
