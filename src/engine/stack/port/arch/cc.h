#pragma once

#include <endian.h>
#include <stdlib.h>

#define LWIP_RAND() ((u32_t)random())
#define LWIP_DONT_PROVIDE_BYTEORDER_FUNCTIONS
#define lwip_htons(x) htobe16(x)
#define lwip_htonl(x) htobe32(x)
