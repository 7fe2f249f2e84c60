#pragma once

/* lwIP is a TCP state machine here and nothing more. Parsing, checksums, addressing and the choice of which
 * connection a segment belongs to are done before it is called. */

#define NO_SYS 1
#define NO_SYS_NO_TIMERS 1
#define SYS_LIGHTWEIGHT_PROT 0
#define LWIP_NETCONN 0
#define LWIP_SOCKET 0
#define LWIP_STATS 0

#define LWIP_ARP 0
#define LWIP_ICMP 0
#define LWIP_UDP 0
#define IP_FRAG 0
#define IP_REASSEMBLY 0
#define LWIP_SINGLE_NETIF 1

#define CHECKSUM_GEN_IP 0
#define CHECKSUM_GEN_TCP 0
#define CHECKSUM_CHECK_IP 0
#define CHECKSUM_CHECK_TCP 0

/* Memory is bounded by the run's budget, not by fixed pools. */
#define MEM_LIBC_MALLOC 1
#define MEMP_MEM_MALLOC 1
#define MEM_ALIGNMENT 8
#define LWIP_SUPPORT_CUSTOM_PBUF 1
#define PBUF_POOL_BUFSIZE 1536
#define PBUF_LINK_HLEN 0

#define TCP_MSS 65480
#define TCP_CALCULATE_EFF_SEND_MSS 0
#define LWIP_WND_SCALE 1
#define TCP_RCV_SCALE 6
#define TCP_WND (2 << 20)
#define TCP_SND_BUF (8 << 20)
#define TCP_SND_QUEUELEN 8192
#define TCP_SNDLOWAT 1
#define TCP_OVERSIZE 0
/* Neither link reorders. After a loss the guest sends the rest again, and no buffer is held meanwhile. */
#define TCP_QUEUE_OOSEQ 0
/* The slow timer ticks at twice this, in milliseconds. */
#define TCP_TMR_INTERVAL 50
#define LWIP_TCP_RTO_TIME 300

/* These assume 16-bit windows and fixed pools. tcp.cpp restates the ones that still apply. */
#define LWIP_DISABLE_TCP_SANITY_CHECKS 1
