cmake_minimum_required(VERSION 3.21)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_C_COMPILER_LAUNCHER ${CCACHE})
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

project(pvisor VERSION 0.2.0 LANGUAGES C CXX
        DESCRIPTION "Run a command that can reach the hosts you name and nothing else")

option(PVISOR_TESTS "Build the tests and benchmarks" ON)
option(PVISOR_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(PVISOR_WERROR "Make compiler warnings errors, as CI does" OFF)
option(PVISOR_FUZZ "Also build the fuzzer, with libFuzzer. Needs Clang and PVISOR_SANITIZE" OFF)

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Lwip.cmake)

add_subdirectory(src)
include(cmake/Install.cmake)

if(PVISOR_TESTS)
  add_subdirectory(tests)
endif()
