#include "pvisor/launcher/config/options.hpp"

#include "pvisor/os/places.hpp"
#include "pvisor/os/process.hpp"
#include "values.hpp"

namespace pvisor::launcher {
namespace {

using policy::Rule;
using enum Option::Shape;
using Scope = Option::Scope;

template <bool Settings::*member>
void toggle_member(Settings& settings, const Given& given) {
  settings.*member = given.text != "false";
}

template <auto member, typename Enum>
void choose(Settings& settings, const Given& given) {
  settings.*member = parse_choice<Enum>(given.text);
}

void set_mode(Settings& settings, const Given& given) {
  settings.mode = parse_choice<policy::Mode>(given.text, 4);
}

template <std::vector<NamedPath> Settings::*member>
void add_path(Settings& settings, const Given& given) {
  (settings.*member).push_back({parse_path(given), given.origin.starts_with("--")});
}

template <std::optional<Path> Settings::*member>
void set_path(Settings& settings, const Given& given) {
  settings.*member = parse_path(given);
}

void allow_private(Settings& settings, const Given& given) {
  settings.rules.allow.push_back(Rule::from_target(given.text, given.origin));
  settings.rules.allow.back().allow_private_ips = true;
}

void publish(Settings& settings, const Given& given) {
  if (lowercase(trim(given.text)) == "auto") {
    settings.publish_all = true;
    return;
  }
  const std::size_t colon = given.text.find(':');
  if (colon != given.text.rfind(':') || contains(given.text, '.'))
    throw failure("a port is published on the host's loopback only").with_remedy("write [HOSTPORT:]PORT");
  settings.publish.push_back(
      {policy::parse_port(given.text.substr(0, colon)), policy::parse_port(given.text.substr(colon + 1))});
}

/// NAME@HOST[:PORT][,HOST...]
void add_secret(Settings& settings, const Given& given) {
  const std::size_t at = given.text.find('@');
  // The text is not shown: it may hold a value.
  if (at == std::string_view::npos)
    throw failure("this takes NAME@HOST, and never a value")
        .with_remedy("export the value in the variable NAME");
  const std::string name = parse_variable_name(given.text.substr(0, at));
  SecretSetting setting{.secret = {.name = name}, .from_variable = name, .origin = "--secret " + name};
  for (const std::string_view host : split(given.text.substr(at + 1), ", "))
    setting.secret.hosts.push_back(parse_secret_host(host, setting.origin));
  add_secret_setting(settings, std::move(setting));
}

void add_variable(Settings& settings, const Given& given) {
  const std::size_t equals = given.text.find('=');
  if (equals == std::string_view::npos)
    throw failure("this takes NAME=VALUE")
        .with_remedy("to pass on one of your own variables, use --pass-env NAME");
  set_variable(settings.variables, parse_variable_name(given.text.substr(0, equals)),
               given.text.substr(equals + 1));
}

void open_ssh_agent(Settings& settings, const Given& given) {
  if (given.text == "false") return;
  const auto socket = places::variable("SSH_AUTH_SOCK");
  if (!socket)
    throw failure("SSH_AUTH_SOCK is not set")
        .with_remedy("start an agent with `eval $(ssh-agent)`, and add a key");
  settings.allow_unix.push_back(std::filesystem::absolute(*socket));
  settings.pass_env.emplace_back("SSH_AUTH_SOCK");
}

void set_image(Settings& settings, const Given& given) {
  const std::string_view image = trim(given.text);
  if (image.empty() || image.starts_with('-'))
    throw failure("'{}' is not an image", image).with_remedy("write one such as localhost/tools:1");
  settings.image = image;
}

// clang-format off
constexpr auto table = std::to_array<Option>({
    {"allow", "overlaynet-allow", "TARGET", "overlaynet.allow", list, Scope::policy,
     "Allow HOST[:PORT][/udp], or 'METHODS URL'. HOST is a name, *.suffix, an address or a CIDR",
     [](Settings& s, const Given& g) { s.rules.allow.push_back(Rule::from_target(g.text, g.origin)); }},
    {"allow-private", "", "TARGET", "overlaynet.allow_private", list, Scope::policy,
     "Allow, and let the name resolve to a private address", allow_private},
    {"deny", "overlaynet-deny", "TARGET", "overlaynet.deny", list, Scope::policy,
     "Deny. Always beats allow",
     [](Settings& s, const Given& g) { s.rules.deny.push_back(Rule::from_target(g.text, g.origin)); }},
    {"limit", "overlaynet-limit", "[TARGET=]RATE", "overlaynet.limits", list, Scope::policy,
     "Limit bandwidth each way, as in 10mbps or 2mb/s. Grants nothing",
     [](Settings& s, const Given& g) { s.rules.limits.push_back(policy::Limit::parse(g.text, g.origin)); }},
    {"secret", "", "NAME@HOST[,HOST...]", "secrets", list, Scope::policy,
     "Give the workload a placeholder for a variable, and use the real value only for those hosts", add_secret},
    {"preset", "", "NAME", "overlaynet.presets", list, Scope::policy,
     "Add a named set of allow rules; see `pvisor policy presets`",
     [](Settings& s, const Given& g) { s.presets.push_back(lowercase(trim(g.text))); }},
    {"policy", "overlaynet-policy", "allowlist|internet|public|deny", "overlaynet.policy", text, Scope::policy,
     "What happens where no rule applies. Default allowlist",
     set_mode},
    {"deny-all", "overlaynet-deny-all", "", "", toggle, Scope::policy,
     "The same as --policy deny", set_mode, "overlaynet.policy", "deny"},

    {"name", "", "NAME", "run.name", text, Scope::attach,
     "Label the run's record", [](Settings& s, const Given& g) { s.name = g.text; }},
    {"report", "", "FILE", "run.report", text, Scope::attach,
     "Write this run's final record to a file too", set_path<&Settings::report>},
    {"quiet", "", "", "run.quiet", toggle, Scope::attach,
     "Print no summary of denials", toggle_member<&Settings::quiet>},
    {"fail-on-deny", "", "", "run.fail_on_deny", toggle, Scope::attach,
     "Exit 123 in place of 0 after a denial that no deny rule foresaw", toggle_member<&Settings::fail_on_deny>},
    {"timeout", "", "DURATION", "run.timeout", text, Scope::attach,
     "End the run after this long, as in 90s or 5m, and exit 124",
     [](Settings& s, const Given& g) { s.timeout = parse_duration(g.text); }},
    {"ask", "", "", "overlaynet.ask", toggle, Scope::attach,
     "Hold an unlisted destination until `pvisor watch` answers", toggle_member<&Settings::ask>},
    {"ask-timeout", "", "DURATION", "overlaynet.ask_timeout", text, Scope::attach,
     "Deny after this long without an answer. Default 60s",
     [](Settings& s, const Given& g) { s.ask_timeout = parse_duration(g.text); }},
    {"dns", "", "synthetic|real", "overlaynet.dns", text, Scope::attach,
     "Which addresses the workload is given. Default synthetic", choose<&Settings::answers, control::DnsAnswers>},
    {"pcap", "", "FILE", "overlaynet.pcap", text, Scope::attach,
     "Write the link's packets to a pcap file", set_path<&Settings::pcap>},
    {"mtu", "", "BYTES", "overlaynet.mtu", number, Scope::attach,
     "The link's MTU, from 1280 to 65520, which is the default",
     [](Settings& s, const Given& g) {
       s.mtu = static_cast<std::uint16_t>(parse_count(g.text, guest_network::smallest_mtu, guest_network::largest_mtu));
     }},
    {"max-flows", "", "N", "overlaynet.max_flows", number, Scope::attach,
     "The most flows open at once. Default 8192",
     [](Settings& s, const Given& g) { s.limits.flows = parse_count(g.text, 1, 1'000'000); }},
    {"max-dns-names", "", "N", "overlaynet.max_dns_names", number, Scope::attach,
     "The most names that get an address. Default 4096",
     [](Settings& s, const Given& g) { s.limits.dns_names = parse_count(g.text, 1, most_dns_names); }},

    {"overlaynet", "", "auto|off|proxy", "overlaynet.mode", text, Scope::run,
     "Enforce, have no network at all, or use the cooperative proxy. Default auto",
     choose<&Settings::network, NetworkMode>},
    {"", "", "", "run.policy", text, Scope::run, "", choose<&Settings::strictness, Strictness>},
    {"strict", "", "", "", toggle, Scope::run,
     "Enforce, or do not start. The default", choose<&Settings::strictness, Strictness>, "run.policy", "enforce"},
    {"observe", "", "", "", toggle, Scope::run,
     "Fall back to the proxy where nothing can enforce", choose<&Settings::strictness, Strictness>,
     "run.policy", "observe"},
    {"executor", "", "host|vm|container", "run.executor", text, Scope::run,
     "Where the workload runs. Default host", choose<&Settings::executor, ExecutorKind>},
    {"vm", "", "", "", toggle, Scope::run, "The same as --executor vm",
     choose<&Settings::executor, ExecutorKind>, "run.executor", "vm"},
    {"rootfs", "", "DIR", "vm.rootfs", text, Scope::run,
     "The root of the VM or container. Changes to it are discarded", set_path<&Settings::rootfs>},
    {"as-root", "", "", "vm.as_root", toggle, Scope::run,
     "Be root in the VM, with a writable system whose changes are discarded", toggle_member<&Settings::as_root>},
    {"image", "", "REF", "vm.image", text, Scope::run, "The container's image", set_image},
    {"kernel", "", "FILE", "vm.kernel", text, Scope::run, "The VM's kernel", set_path<&Settings::kernel>},
    {"memory", "", "SIZE", "vm.memory_mib", number, Scope::run,
     "Memory of the VM or container, as in 512M or 2G",
     [](Settings& s, const Given& g) { s.memory_mib = parse_mebibytes(g.text); }},
    {"cpu", "", "N", "vm.cpus", number, Scope::run, "Processors of the VM or container",
     [](Settings& s, const Given& g) { s.cpus = parse_count(g.text, 1, 255); }},
    {"allow-unix", "", "PATH", "overlaynet.allow_unix", list, Scope::run,
     "Allow one of the host's Unix sockets; @NAME for an abstract one",
     [](Settings& s, const Given& g) { s.allow_unix.push_back(g.text.starts_with('@') ? Path(g.text) : parse_path(g)); }},
    {"ssh-agent", "", "", "overlaynet.ssh_agent", toggle, Scope::run,
     "Let the workload use your ssh agent, and none of its key files", open_ssh_agent},
    {"publish", "", "[HOSTPORT:]PORT|auto", "overlaynet.publish", list, Scope::run,
     "Expose the workload's port on the host's loopback", publish},
    {"files", "", "confined|staged|open", "run.files", text, Scope::run,
     "Hold writes outside the project, hold those in it too, or neither. Default confined",
     choose<&Settings::file_mode, record::FileMode>},
    {"stage", "", "", "", toggle, Scope::run, "The same as --files staged",
     choose<&Settings::file_mode, record::FileMode>, "run.files", "staged"},
    {"protect", "", "PATH", "run.protect", list, Scope::run,
     "Make a file or folder read-only. Takes a glob", add_path<&Settings::protect>},
    {"hide", "", "PATH", "run.hide", list, Scope::run,
     "Make a file or folder unreadable. Takes a glob", add_path<&Settings::hide>},
    {"reveal", "", "PATH", "run.reveal", list, Scope::run,
     "Show a secret file, or those in a folder", add_path<&Settings::reveal>},
    {"writable", "", "PATH", "run.writable", list, Scope::run,
     "Let writes to a file or folder go in place",
     [](Settings& s, const Given& g) { s.writable.push_back(parse_path(g)); }},
    {"clear-env", "", "", "run.clear_env", toggle, Scope::run,
     "Pass on only PATH, HOME, USER, LOGNAME, SHELL, TERM, LANG and TZ", toggle_member<&Settings::clear_env>},
    {"pass-env", "", "NAME", "run.pass_env", list, Scope::run,
     "Pass this variable on: a secret one, despite --clear-env, or into a container",
     [](Settings& s, const Given& g) { s.pass_env.push_back(parse_variable_name(g.text)); }},
    {"env", "", "NAME=VALUE", "run.env", list, Scope::run, "Set a variable for the workload", add_variable},
    {"pass-fd", "", "N", "run.pass_fd", list, Scope::run,
     "Keep this descriptor open for the workload, even if it is a socket",
     [](Settings& s, const Given& g) { s.passed_descriptors.push_back(static_cast<int>(parse_count(g.text, 3, 1 << 20))); }},
    {"gateway", "", "off|capture", "gateway.mode", text, Scope::run,
     "capture also records calls to a model provider under --secret; off ignores the config's routes", choose<&Settings::gateway, GatewayMode>},
    {"gateway-level", "", "summary|dialogue|full", "gateway.level", text, Scope::run,
     "How much of each model call is kept. Default dialogue",
     choose<&Settings::capture_level, control::CaptureLevel>},
});
// clang-format on

}  // namespace

void Option::give(Settings& settings, const Given& given) const {
  apply(settings, given);
  const std::string_view setting = key.empty() ? short_for : key;
  // The rules are worked out anew, a variable's value may be a secret, and the rest are for one run only.
  if (contains(
          spellings("overlaynet.allow", "overlaynet.allow_private", "overlaynet.deny", "overlaynet.policy",
                    "secrets", "run.env", "run.name", "run.report", "run.pass_fd", "overlaynet.pcap"),
          setting))
    return;
  const bool is_path = contains(spellings("PATH", "DIR", "FILE"), value_name) &&
                       !contains(std::string_view("~$@"), given.text.front());
  Strings& values = settings.lasting[std::string(setting)];
  if (shape != Shape::list) values.clear();
  values.push_back(is_path ? parse_path(given).native()
                           : std::string(given.text.empty() && shape == toggle ? "true" : given.text));
}

std::span<const Option> options() { return table; }

}  // namespace pvisor::launcher
