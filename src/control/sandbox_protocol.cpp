#include "pvisor/control/sandbox_protocol.hpp"

#include "pvisor/base/json.hpp"
#include "pvisor/record/coverage.hpp"

namespace pvisor::control {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Overlay, root, is_copied, upper, work, caches)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FilePlan, rules, overlays, replaced, masked, pinned, covered_files)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Inheritance, blocked_signals, descriptors, owns_terminal)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(HostPorts, tcp, udp)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(VmSpec, qemu, virtiofsd, most_inodes, has_kvm, memory_mib, cpus, mtu,
                                   rootfs, shared, files, has_terminal, published_ports, as_root, unreadable,
                                   modules)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SandboxSpec, isolation, command, environment, workspace, inheritance,
                                   files, vm, host_ports, allowed_sockets, listener_poll_ms, clean_up)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FileCover, path, source)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TunRequest, process, mtu)

template <typename Body>
std::string pack(const Body& body) {
  std::string bytes;
  Json::to_cbor(Json(body), bytes);
  return bytes;
}

template <typename Body>
Body unpack(std::string_view bytes) {
  return Json::from_cbor(bytes).get<Body>();
}

#define PVISOR_PACKED_BODY(Body)          \
  template std::string pack(const Body&); \
  template Body unpack(std::string_view)
PVISOR_PACKED_BODY(SandboxSpec);
PVISOR_PACKED_BODY(TunRequest);
PVISOR_PACKED_BODY(HostPorts);
PVISOR_PACKED_BODY(FileCover);
PVISOR_PACKED_BODY(AskerReport);
PVISOR_PACKED_BODY(record::Coverage);

std::string pack_error(const Error& error) {
  return pack(std::tuple(error.cause(), error.remedy(), error.code()));
}

Error unpack_error(std::string_view bytes) {
  return std::make_from_tuple<Error>(unpack<std::tuple<std::string, std::string, ErrorCode>>(bytes));
}

}  // namespace pvisor::control
