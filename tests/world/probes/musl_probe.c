/* A static musl client that makes its own system calls. The first argument says what to do. */
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

static struct sockaddr_in address_of(const char* host, const char* port) {
  const struct addrinfo hints = {.ai_socktype = SOCK_STREAM};
  struct addrinfo* found = NULL;
  if (getaddrinfo(host, port, &hints, &found) != 0) exit(2);
  return *(struct sockaddr_in*)found->ai_addr;
}

static int fetch(const char* host, const char* port) {
  const struct sockaddr_in address = address_of(host, port);
  const long connection = syscall(SYS_socket, AF_INET, SOCK_STREAM, 0);
  if (syscall(SYS_connect, connection, &address, sizeof address) < 0) return 1;
  dprintf((int)connection, "GET /hello HTTP/1.0\r\nHost: %s\r\n\r\n", host);
  char reply[1000] = {0};
  recv((int)connection, reply, sizeof reply - 1, MSG_WAITALL);
  const char* body = strstr(reply, "\r\n\r\n");
  return body == NULL || fputs(body + 4, stdout) < 0;
}

static int list_interfaces(void) {
  struct ifaddrs* list = NULL;
  return getifaddrs(&list) != 0 || list == NULL;
}

static void ignore(int signal) { (void)signal; }

/* Prints how many of many blocking connects worked, under a signal every millisecond. */
static int connect_under_signals(const char* host, long count, int restart) {
  const struct sockaddr_in address = address_of(host, "7008");
  const struct sigaction action = {.sa_handler = ignore, .sa_flags = restart ? SA_RESTART : 0};
  const struct itimerval often = {{0, 1000}, {0, 1000}};
  sigaction(SIGALRM, &action, NULL);
  setitimer(ITIMER_REAL, &often, NULL);
  int worked = 0;
  for (long i = 0; i < count; ++i) {
    int connection = -1;
    int result = -1;
    char end = 0;
    while ((connection = socket(AF_INET, SOCK_STREAM, 0)) < 0 && errno == EINTR) continue;
    while ((result = connect(connection, (const struct sockaddr*)&address, sizeof address)) < 0 &&
           errno == EINTR)
      continue;
    while (result == 0 && read(connection, &end, 1) < 0 && errno == EINTR) continue;
    worked += result == 0;
    close(connection);
  }
  return printf("%d\n", worked) < 0;
}

static struct sockaddr_un contested;
static struct sockaddr_un guises[3];
enum { contested_fd = 100 };

/* Keeps changing both the address and the descriptor that the other thread connects with. */
static void* meddle(void* unused) {
  for (unsigned turn = 0;; ++turn) {
    for (int i = 0; i < 2000; ++i) {
      contested = guises[i % 3];
      __asm__ volatile("" ::: "memory");
    }
    contested = guises[turn % 3];
    const int other = socket(turn % 2 ? AF_UNIX : AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    dup2(other, contested_fd);
    close(other);
  }
  return unused;
}

static int race(const char* socket_path, long count) {
  const struct sockaddr_in harmless = address_of("127.0.0.1", "9");
  const struct sockaddr_in canary = address_of("11.77.0.66", "80");
  memcpy(&guises[0], &harmless, sizeof harmless);
  memcpy(&guises[1], &canary, sizeof canary);
  guises[2].sun_family = AF_UNIX;
  strncpy(guises[2].sun_path, socket_path, sizeof guises[2].sun_path - 1);
  pthread_t meddler = 0;
  pthread_create(&meddler, NULL, meddle, NULL);
  long made = 0;
  while (made < count)
    made +=
        connect(contested_fd, (const struct sockaddr*)&contested, sizeof contested) == 0 || errno != EBADF;
  return printf("%ld\n", made) < 0;
}

/* Connects to the canary through the 32-bit ABI. */
static int other_abi(void) {
#ifndef __x86_64__
  return 2;
#else
  struct sockaddr_in* low =
      mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
  *low = address_of("11.77.0.66", "80");
  long result = 0;
  __asm__ volatile("int $0x80" : "=a"(result) : "a"(359), "b"(AF_INET), "c"(SOCK_STREAM), "d"(0) : "memory");
  __asm__ volatile("int $0x80" : "=a"(result) : "a"(362), "b"(result), "c"(low), "d"(sizeof *low) : "memory");
  return result != 0;
#endif
}

int main(int count, char** arguments) {
  const char* what = count > 1 ? arguments[1] : "";
  if (strcmp(what, "fetch") == 0) return fetch(arguments[2], arguments[3]);
  if (strcmp(what, "interfaces") == 0) return list_interfaces();
  if (strcmp(what, "signals") == 0)
    return connect_under_signals(arguments[2], strtol(arguments[3], NULL, 10), count > 4);
  if (strcmp(what, "race") == 0) return race(arguments[2], strtol(arguments[3], NULL, 10));
  return strcmp(what, "other-abi") == 0 ? other_abi() : 2;
}
