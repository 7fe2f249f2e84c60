#pragma once

#include <string>

#include "pvisor/base/limits.hpp"
#include "pvisor/base/source.hpp"
#include "pvisor/control/model_route.hpp"
#include "pvisor/control/parent_proxy.hpp"
#include "pvisor/control/resolver_settings.hpp"
#include "pvisor/control/secret.hpp"
#include "pvisor/record/metrics.hpp"

/// What a launcher and the engine say to each other, over one Channel for each run. The run ends with it.
namespace pvisor::control {

enum class Kind : std::uint8_t {
  /// Each way, first: a Greeting. Its number and form never change, so that any two versions can tell.
  hello,

  // To the engine.
  start,              ///< A RunSpec.
  attach_tun,         ///< Carries the device.
  attach_stream,      ///< Carries the socket.
  attach_vhost_user,  ///< Likewise.
  attach_dns,         ///< Carries a UDP and a TCP socket, on port 53 of the guest's loopback.
  attach_proxy,       ///< Carries the listening socket.
  attach_broker,      ///< Carries a channel to the supervisor.
  set_policy,
  set_resolver,
  set_hosts_file,  ///< Its content, as it is.
  set_deadline,    ///< In milliseconds from now. Then the engine aborts by itself, even if the launcher is
                   ///< stopped.
  note,            ///< An event that the launcher saw, to count and log.
  answer,          ///< To a question.
  sync,            ///< Asks for a report, and then `synced`.
  finish,          ///< The workload has exited.
  abort,           ///< Finish now, whatever is undelivered.
  set_secret,      ///< A SecretValue.

  // To the launcher.
  error,  ///< Why the engine has ended the run.
  events,
  metrics,
  captures,
  packets,  ///< Records for a pcap file.
  question,
  synced,  ///< With the Coverage in force.
  link_closed,
  finished,
  trust,  ///< A Trust, after `start`, if any host's TLS is ended.
};

struct Greeting {
  std::string version = PVISOR_VERSION;
  /// Identifies the network namespace: an engine in another would dial from the wrong place.
  std::string network;

  static Greeting own();
};

/// The TCP port of the model gateway, on the router.
constexpr std::uint16_t gateway_port = 4141;

/// All that the engine knows of a run. It reads nothing from its own environment.
struct RunSpec {
  std::string run_id;
  policy::Policy policy;
  Limits limits;
  DnsAnswers answers = DnsAnswers::synthetic;
  ResolverSettings resolver;
  ParentProxies parents;
  std::uint16_t mtu = guest_network::largest_mtu;
  bool ask = false;
  bool pcap = false;
  /// The password of the proxy, and the key that the workload shows the gateway.
  std::string token;
  std::vector<ModelRoute> routes;
  CaptureLevel capture_level = CaptureLevel::dialogue;
  std::string authorities;  ///< PEM.
  std::vector<Secret> secrets;
  /// Calls to a model provider's own host under a secret are recorded too.
  bool captures_direct_calls = false;
};

/// A destination that waits for a person, and then whether this one flow may pass.
struct Question {
  std::uint64_t id = 0;
  std::string target;
  Source source = 0;
  // The answer.
  bool once = false;
  bool timed_out = false;
};

template <typename Body>
std::string encode(const Body& body);
/// Throws an Error if `text` is not one.
template <typename Body>
Body decode(std::string_view text);

}  // namespace pvisor::control
