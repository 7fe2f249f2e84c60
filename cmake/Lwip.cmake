# lwIP, unpatched, compiled with our lwipopts.h. Distributions' binary packages are built with
# threads, a 1460-byte MSS and a 64 KiB window, so they are of no use here.

set(LWIP_SOURCE_DIR ${PROJECT_SOURCE_DIR}/build/deps/lwip CACHE PATH "The source tree of lwIP 2.2.1")
if(NOT EXISTS ${LWIP_SOURCE_DIR}/src/core/tcp.c)
  message(FATAL_ERROR "No lwIP source in ${LWIP_SOURCE_DIR}. Run ./dev build, or pass -DLWIP_SOURCE_DIR=.")
endif()

set(lwip_sources def.c inet_chksum.c init.c ip.c ipv4/ip4.c ipv4/ip4_addr.c mem.c memp.c netif.c pbuf.c
                 tcp.c tcp_in.c tcp_out.c)
list(TRANSFORM lwip_sources PREPEND ${LWIP_SOURCE_DIR}/src/core/)

# The hash is of these files and of the headers that they can include, so it holds for a release archive, Debian's and a
# git checkout alike. CMake reads line ends as LF.
set(headers lwip/*.h lwip/priv/*.h lwip/prot/*.h netif/ethernet.h netif/ppp/ppp_impl.h netif/ppp/ppp_opts.h)
list(TRANSFORM headers PREPEND ${LWIP_SOURCE_DIR}/src/include/)
file(GLOB headers ${headers})
set(hash "")
foreach(file IN LISTS lwip_sources headers)
  file(READ ${file} text)
  string(SHA256 hash "${hash}${text}")
endforeach()
if(NOT hash STREQUAL "16a0b505a396bb105feedbc047e2127857cc42ac60a7faf09b13decd0c3ef9ef")
  message(FATAL_ERROR "${LWIP_SOURCE_DIR} is not lwIP 2.2.1 as released: its hash is ${hash}. Remove it and run ./dev build.")
endif()

add_library(lwip STATIC ${lwip_sources})
target_include_directories(lwip SYSTEM PUBLIC ${LWIP_SOURCE_DIR}/src/include ${PROJECT_SOURCE_DIR}/src/engine/stack/port)
