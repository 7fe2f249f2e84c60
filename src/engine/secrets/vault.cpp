#include "pvisor/engine/secrets/vault.hpp"

#include <fmt/format.h>

#include "pvisor/engine/http/framing.hpp"
#include "pvisor/url/url.hpp"
#include "pvisor/url_path/query.hpp"

namespace pvisor::engine {
namespace {

using control::Secret;

/// Servers log these, or send them back.
bool is_logged_field(const std::string& name) {
  return name.starts_with("x-forwarded-") || name.starts_with("sec-websocket-k") ||
         contains(
             spellings("host", "user-agent", "referer", "origin", "forwarded", "via", "from", "x-real-ip",
                       "x-request-id", "x-correlation-id", "traceparent", "tracestate", "baggage",
                       "content-type", "content-disposition", "access-control-request-headers"),
             name);
}

std::optional<std::string> basic_credentials(std::string_view value) {
  return is_same_name(value.substr(0, 6), "Basic ") ? base64_decode(trim(value.substr(6))) : std::nullopt;
}

/// A short one would be found by chance, so it counts only as a whole word.
std::size_t find_placeholder(std::string_view text, const std::string& placeholder, std::size_t from = 0) {
  const auto is_edge = [&](std::size_t at) {
    return at >= text.size() || contains(std::string_view(" :=;,\""), text[at]);
  };
  std::size_t at = text.find(placeholder, from);
  while (at != std::string_view::npos && placeholder.size() < Secret::shortest_scrubbed &&
         !(is_edge(at - 1) && is_edge(at + placeholder.size())))
    at = text.find(placeholder, at + 1);
  return at;
}

bool swap_in(std::string& text, const Secret& secret) {
  bool swapped = false;
  for (std::size_t at = 0; (at = find_placeholder(text, secret.placeholder, at)) != std::string::npos;
       at += secret.value.size()) {
    text.replace(at, secret.placeholder.size(), secret.value);
    swapped = true;
  }
  return swapped;
}

/// Whether the field holds the placeholder and no other credential beside it. Some servers take a token as
/// the user's name, so the other half of a Basic pair must be too short for one, or be an address.
bool holds_only(std::string_view value, const Secret& secret) {
  const auto pair = basic_credentials(value);
  if (!pair)
    return value == secret.placeholder ||
           (contains(value, ' ') && trim(value.substr(value.find(' '))) == secret.placeholder);
  const std::string user = pair->substr(0, pair->find(':'));
  const std::string password = pair->substr(std::min(user.size() + 1, pair->size()));
  if (user == secret.placeholder) return password == user || password.size() < Secret::shortest_scrubbed;
  return password == secret.placeholder && (user.size() < 32 || contains(user, '@'));
}

/// Whether the secret's own Authorization takes the place of the request's. A settings file may refer to a
/// variable that was withheld, and Cargo sends its placeholder with no scheme.
bool authorizes(const Secret& secret, const HttpHead& head) {
  if (secret.authorizes_below.empty() || !head.target.starts_with(secret.authorizes_below)) return false;
  const std::string_view given = head.field("Authorization").value_or("");
  return given.empty() || given == secret.placeholder || given.find("${") != std::string_view::npos;
}

bool is_for(const Secret& secret, const policy::Destination& destination) {
  const auto alias = destination.host.alias();
  return std::ranges::any_of(secret.hosts, [&](const policy::Rule& rule) {
    return rule.covers(destination.port) &&
           (rule.host.matches(destination.host) || (alias && rule.host.matches(*alias)));
  });
}

/// The hosts of one secret may share their cookies.
std::size_t cookie_hash(const Secret& secret, std::string_view cookie) {
  return std::hash<std::string>()(secret.placeholder + std::string(trim(cookie)));
}

}  // namespace

class Vault::Swapper final : public HttpFilter {
 public:
  Swapper(Vault& vault, std::vector<const Secret*> secrets, bool tls)
      : vault_(vault), secrets_(std::move(secrets)), tls_(tls) {}

  /// The scrubber that follows looks at these.
  std::shared_ptr<const Replacements> replacements() const { return replacements_; }

  void on_request_head(HttpHead& head) override {
    if (!tls_ || head.method == "TRACE") return;
    for (const Secret* secret : secrets_) {
      if (authorizes(*secret, head)) head.set("Authorization", secret->authorization);
      for (HttpField& field : head.fields) {
        if (secret->in_header) swap_in_field(field, *secret);
      }
      if (!secret->query_keys.empty()) swap_in_query(head.target, *secret);
    }
  }

  bool on_response_head(HttpHead& head) override {
    constexpr std::size_t most_cookies = 65536;
    for (const HttpField& field : head.fields) {
      if (is_same_name(field.name, "Set-Cookie") && vault_.cookies_.size() < most_cookies)
        vault_.cookies_.insert(
            cookie_hash(*secrets_[0], std::string_view(field.value).substr(0, field.value.find(';'))));
    }
    return true;
  }

 private:
  void swap_in_field(HttpField& field, const Secret& secret) {
    auto pair = basic_credentials(field.value);
    if (!pair && find_placeholder(field.value, secret.placeholder) == std::string::npos) return;
    const std::string name = plain_name(field);
    if (is_logged_field(name) || (secret.placeholder.size() < 8 && !is_credential_field(name))) return;
    if (!pair) {
      swap_in(field.value, secret);
    } else if (const std::string shown = base64_encode(*pair); swap_in(*pair, secret)) {
      field.value = basic_authorization(*pair);
      // The characters at its edges tell something of the value too.
      if (secret.value.size() >= Secret::shortest_scrubbed) replacements_->add(base64_encode(*pair), shown);
    }
  }

  static void swap_in_query(std::string& target, const Secret& secret) {
    for (const QueryParameter& parameter : parameters_of(target)) {
      if (!contains(secret.query_keys, parameter.key) || parameter.value != secret.placeholder) continue;
      target.replace(static_cast<std::size_t>(parameter.value.data() - target.data()), parameter.value.size(),
                     percent_encode(secret.value));
      return;
    }
  }

  Vault& vault_;
  std::vector<const Secret*> secrets_;
  bool tls_;
  std::shared_ptr<Replacements> replacements_ = std::make_shared<Replacements>(vault_.replacements_);
};

Vault::Vault(std::vector<Secret> secrets) : secrets_(std::move(secrets)) { renew_replacements(); }

void Vault::set_value(std::size_t index, std::string value) {
  if (index >= secrets_.size() || secrets_[index].value == value) return;
  earlier_values_.emplace_back(index, std::exchange(secrets_[index].value, std::move(value)));
  if (earlier_values_.size() > 4 * secrets_.size()) earlier_values_.erase(earlier_values_.begin());
  renew_replacements();
}

void Vault::renew_replacements() {
  *replacements_ = Replacements();  // In place, for the replies that are under way.
  const auto add = [&](const Secret& secret, const std::string& value) {
    replacements_->add_secret(value, secret.placeholder);
    if (!secret.query_keys.empty() && percent_encode(value) != value)
      replacements_->add_secret(percent_encode(value), secret.placeholder);
  };
  for (const Secret& secret : secrets_) add(secret, secret.value);
  for (const auto& [index, value] : earlier_values_) add(secrets_[index], value);
}

std::vector<const Secret*> Vault::secrets_for(const policy::Destination& destination) const {
  std::vector<const Secret*> found;
  for (const Secret& secret : secrets_) {
    if (is_for(secret, destination)) found.push_back(&secret);
  }
  return found;
}

bool Vault::has_secret_for(const policy::Destination& destination) const {
  return std::ranges::any_of(secrets_, [&](const Secret& secret) { return is_for(secret, destination); });
}

std::optional<Vault::Objection> Vault::examine(const policy::Request& request, const HttpHead& head) const {
  for (const Secret& secret : secrets_) {
    if (auto objection = find_misplaced(secret, request, head)) return objection;
  }
  const auto ours = secrets_for(request.destination);
  if (ours.empty() || std::ranges::any_of(ours, &Secret::allows_other_credentials)) return std::nullopt;
  const auto place = find_foreign(ours, request, head);
  if (!place) return std::nullopt;
  if (!ours[0]->authorizes_below.empty())
    return Objection{Reason::foreign_credential,
                     *place + " holds a credential other than the preset's; leave it out"};
  return Objection{
      Reason::foreign_credential,
      fmt::format("{} holds a credential other than {}; use that one, or set other_credentials = true for it",
                  *place, ours[0]->name)};
}

std::optional<Vault::Objection> Vault::find_misplaced(const Secret& secret, const policy::Request& request,
                                                      const HttpHead& head) const {
  if (secret.placeholder.size() < 8) return std::nullopt;
  const auto holds_it = [&](std::string_view text) {
    return find_placeholder(text, secret.placeholder) != std::string_view::npos;
  };
  const auto misplaced = [&](const std::string& advice) {
    return Objection{Reason::secret_misplaced, secret.name + " " + advice};
  };
  bool is_sent = holds_it(head.target);
  if (holds_it(request.path))
    return misplaced("is in the path, where it is never swapped; send it in a header");
  for (const QueryParameter& parameter :
       is_sent ? parameters_of(head.target) : std::vector<QueryParameter>()) {
    if (holds_it(parameter.value) && !contains(secret.query_keys, parameter.key) &&
        is_for(secret, request.destination))
      return misplaced(fmt::format("is in the query; to swap it there, add \"query:{}\" to its `in`",
                                   parameter.key.substr(0, 40)));
  }
  for (const HttpField& field : head.fields) {
    if (!holds_it(field.value) && !holds_it(basic_credentials(field.value).value_or(""))) continue;
    if (is_logged_field(plain_name(field)))
      return misplaced(fmt::format("is in {}, which servers log or echo; send it in Authorization",
                                   field.name.substr(0, 40)));
    if (!secret.in_header) return misplaced("is in a header; to swap it there, add \"header\" to its `in`");
    is_sent = true;
  }
  if (!is_sent) return std::nullopt;
  if (!is_for(secret, request.destination))
    return misplaced(fmt::format("is not for this host; if it should be, add --secret {}@{}", secret.name,
                                 request.destination.to_string()));
  if (!request.tls) return misplaced("is sent only over TLS; use https");
  return is_same_name(request.method, "TRACE")
             ? std::optional(misplaced("is never sent with TRACE, which echoes it"))
             : std::nullopt;
}

std::optional<std::string> Vault::find_foreign(const std::vector<const Secret*>& ours,
                                               const policy::Request& request, const HttpHead& head) const {
  const auto is_ours = [&](std::string_view value) {
    return value.empty() ||
           std::ranges::any_of(ours, [&](const Secret* secret) { return holds_only(value, *secret); });
  };
  for (const HttpField& field : head.fields) {
    const std::string name = plain_name(field);
    const bool is_replaced =
        request.tls && !is_same_name(request.method, "TRACE") && name == "authorization" &&
        std::ranges::any_of(ours, [&](const Secret* secret) { return authorizes(*secret, head); });
    if (is_credential_field(name) && !is_replaced && !is_ours(field.value)) return field.name;
    for (const std::string_view cookie : split(name == "cookie" ? std::string_view(field.value) : "", ";")) {
      if (!cookies_.contains(cookie_hash(*ours[0], cookie)) &&
          !is_ours(trim(cookie.substr(cookie.find('=') + 1))))
        return "a cookie that this host has not set";
    }
  }
  for (const QueryParameter& parameter : parameters_of(head.target)) {
    const std::string key = lowercase(parameter.key);
    const bool is_credential =
        contains(
            spellings("access_token", "api_key", "apikey", "private_token", "oauth_token", "client_secret"),
            key) ||
        (key == "key" && request.destination.host.to_string().ends_with(".googleapis.com")) ||
        std::ranges::any_of(
            ours, [&](const Secret* secret) { return contains(secret->query_keys, parameter.key); });
    if (is_credential && !is_ours(parameter.value)) return "the query's " + key;
  }
  return std::nullopt;
}

void Vault::add_filters(const policy::Request& request, FilterChain& filters) {
  auto ours = secrets_for(request.destination);
  if (ours.empty()) return;
  auto swapper = std::make_unique<Swapper>(*this, std::move(ours), request.tls);
  auto replacements = swapper->replacements();
  filters.push_back(std::move(swapper));
  if (!replacements->empty()) filters.push_back(make_scrubber(std::move(replacements)));
}

}  // namespace pvisor::engine
