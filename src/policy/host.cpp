#include "pvisor/policy/host.hpp"

#include <idn2.h>

#include <memory>

#include <fmt/format.h>

namespace pvisor::policy {
namespace {

bool is_label(std::string_view label) {
  const auto allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '-' || c == '_';
  };
  return !label.empty() && label.size() <= 63 && std::all_of(label.begin(), label.end(), allowed);
}

bool is_number(std::string_view label) {
  const bool hexadecimal = label.starts_with("0x");
  return label.find_first_not_of(hexadecimal ? "0123456789abcdef" : "0123456789", hexadecimal ? 2 : 0) ==
         std::string_view::npos;
}

bool is_name(std::string_view name) {
  if (name.size() > 253) return false;
  for (std::size_t dot = 0; (dot = name.find('.')) != std::string_view::npos; name.remove_prefix(dot + 1)) {
    if (!is_label(name.substr(0, dot))) return false;
  }
  return is_label(name) && !is_number(name);
}

}  // namespace

std::optional<Host> Host::parse(std::string_view text) {
  if (text.ends_with('.')) text.remove_suffix(1);
  if (std::string name = lowercase(text); is_name(name)) return Host(std::move(name));
  if (const auto address = IpAddress::parse(text)) return Host(*address);
  return std::nullopt;
}

std::optional<Host> Host::parse_typed(std::string_view text) {
  const bool ascii = std::all_of(text.begin(), text.end(), [](unsigned char c) { return c < 0x80; });
  if (ascii || contains(text, '\0')) return parse(text);
  char* encoded = nullptr;
  if (idn2_to_ascii_8z(std::string(text).c_str(), &encoded, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL) !=
      IDN2_OK) {
    return std::nullopt;
  }
  return parse(std::unique_ptr<char, void (*)(void*)>(encoded, idn2_free).get());
}

bool Host::is_localhost() const {
  return name() != nullptr && (*name() == "localhost" || name()->ends_with(".localhost"));
}

std::optional<Host> Host::alias() const {
  return address() != nullptr && address()->is_loopback() ? std::optional(localhost()) : std::nullopt;
}

std::string Host::to_string() const { return name() != nullptr ? *name() : address()->to_string(); }

std::string Destination::to_string() const {
  return spell_target(host.to_string(), port, transport == Transport::udp);
}

std::string spell_target(std::string_view host, std::uint16_t port, bool udp) {
  std::string text(host);
  if (port != 0)
    text = contains(host, ':') ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
  return udp ? text + "/udp" : text;
}

}  // namespace pvisor::policy
