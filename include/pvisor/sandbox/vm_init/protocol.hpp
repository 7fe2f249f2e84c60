#pragma once

#include <cstdint>
#include <cstring>
#include <ctime>
#include <string>
#include <string_view>

#include "pvisor/base/bytes.hpp"

/// What the VM's init and its console on the host say to each other, over a virtio serial port.
namespace pvisor::sandbox {

enum class GuestKind : std::uint8_t {
  // To the guest, once it has `booted`. Each adds to a list.
  argument,
  variable,
  file,       ///< A path, a NUL and the content.
  share,      ///< Where the next entry of the shared export goes.
  host_port,  ///< A port of the guest's loopback that leads to the host's. More may come later.
  host_udp_port,
  socket,  ///< A path that leads to the host's Unix socket. Its place in the list is its target.
  group,
  unreadable,
  modules,
  workspace,
  hostname,
  start,  ///< A GuestStart.

  // To the guest, afterwards.
  input,
  input_end,
  close_output,  ///< With the stream's number. Nobody reads it any more.
  signal,
  resize,  ///< A winsize.

  // To the console.
  booted,
  started,
  input_taken,  ///< The next `input` may be sent.
  output,
  error_output,
  listening,  ///< A port.
  exited,     ///< The wait status.
  failed,
};

struct GuestStart {
  timespec time{};  ///< The guest's own clock starts up to a second behind, which `make` would notice.
  std::uint32_t user = 0;
  std::uint32_t group = 0;
  std::uint32_t umask = 0;
  std::uint16_t mtu = 0;  ///< 0 without a network.
  std::uint16_t rows = 0;
  std::uint16_t columns = 0;
  bool has_terminal = false;
  bool errors_to_output = false;  ///< The caller has one file for both.
  bool input_is_unreadable = false;
  bool root_is_writable = false;
  bool as_root = false;
  std::uint32_t listener_poll_ms = 0;
  std::uint32_t most_inodes = 0;      ///< Of the shared export, if it is virtiofs.
  std::uint32_t ignored_signals = 0;  ///< A bit for each number.
};

// Both ends are built from the same source for the same processor, so a plain struct travels as it is.

template <typename Plain>
std::string_view body_of(const Plain& value) {
  return as_text(bytes_of(value));
}

template <typename Plain>
Plain value_in(std::string_view body) {
  return from_bytes<Plain>(as_bytes(body));
}

/// The serial ports: one for these messages, and one for a Multiplexer.
constexpr int message_port = 1;
constexpr int connection_port = 2;
/// In place of a port: a connection on which to run another command, by the same messages.
constexpr std::uint32_t exec_target = 0x10000;

/// The exports: the root, which is cached for good, and the shared paths, numbered.
constexpr const char* root_tag = "root";
constexpr const char* shared_tag = "shared";

}  // namespace pvisor::sandbox
