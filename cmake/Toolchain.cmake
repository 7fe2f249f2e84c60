# Language level, warnings and hardening for all of our own code.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)  # There are none, and scanning switches unity builds off.
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_C_FLAGS_RELEASE "-O2 -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2")
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2")
set(CMAKE_CXX_FLAGS_DEBUG "-Og -g1")

# The build tree has the layout of an installed one, so the programs find each other in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(PVISOR_PRIVATE_DIR ${PROJECT_BINARY_DIR}/lib/pvisor)

add_compile_options(-fstack-protector-strong -ffunction-sections -fdata-sections)
add_link_options(LINKER:--gc-sections,--as-needed,-z,relro,-z,now)
find_program(MOLD mold)
if(MOLD)
  add_link_options(-fuse-ld=mold)
endif()
if(PVISOR_SANITIZE)
  # The vptr check makes a pipe, which the engine's seccomp filter refuses.
  add_compile_options(-fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

if(PVISOR_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link -fprofile-instr-generate -fcoverage-mapping)
  add_link_options(-fprofile-instr-generate)
endif()

add_library(pvisor_options INTERFACE)
target_include_directories(pvisor_options INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(pvisor_options INTERFACE _GLIBCXX_ASSERTIONS PVISOR_VERSION="${PROJECT_VERSION}")
# Designated initializers leave members at their defaults on purpose. GCC 12 reports overlapping
# copies inside std::string that cannot happen, and takes the files of a unity build for headers.
target_compile_options(pvisor_options INTERFACE
  -Wall -Wextra -Wconversion $<$<BOOL:${PVISOR_WERROR}>:-Werror> -Wno-missing-field-initializers
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-subobject-linkage>)
