#pragma once

#include <sys/socket.h>

#include <optional>

#include "pvisor/base/address.hpp"
#include "pvisor/os/fd.hpp"
#include "pvisor/os/files.hpp"

namespace pvisor {

bool set_option(int socket, int level, int name, int value);
/// -1 if the socket has no such option, or is no socket.
int get_option(int socket, int level, int name);

enum class SocketQueue { unread, unsent, unacknowledged };
/// 0 if the socket has no such queue.
std::size_t bytes_in(int socket, SocketQueue queue);

/// Whether the other end of a TCP connection within this network namespace has been closed by its last
/// process. False where the kernel can't say.
bool local_peer_is_closed(int socket);

/// Makes the socket's close a reset.
void reset_on_close(int socket);

// Listening and accepted sockets don't block. Where one of these returns no descriptor, errno says why.

/// A bound socket; a SOCK_STREAM one also listens. The IPv6 wildcard takes IPv4 too.
Fd listen_on(const Endpoint& local, int type = SOCK_STREAM);
Fd accept_from(int listener);
/// A socket that has begun to connect, and becomes writable when that has succeeded or failed.
/// `set_options` is for those that must be set before the handshake.
Fd start_connecting(const Endpoint& remote, int type = SOCK_STREAM,
                    void (*set_options)(int socket, const Endpoint& remote) = nullptr);
/// Then: 0 if it connected, and otherwise why not.
int connect_error(int socket);
std::optional<Endpoint> local_endpoint(int socket);

// A Unix socket's path may be longer than sockaddr_un allows, as long as its last part is not. One that
// starts with a NUL is abstract.
Fd listen_on_path(const Path& path);
Fd connect_to_path(const Path& path, int type = SOCK_STREAM);

/// Whether the other end of a Unix socket is a process of our own user.
bool peer_is_same_user(int socket);

}  // namespace pvisor
