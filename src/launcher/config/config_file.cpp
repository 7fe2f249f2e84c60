#include "pvisor/launcher/config/document.hpp"
#include "pvisor/url/url.hpp"
#include "values.hpp"

namespace pvisor::launcher {
namespace {

control::ModelRoute read_route(const Document& document, const toml::node& node) {
  const toml::table& fields = document.table(
      node, "gateway.routes", spellings("name", "provider", "upstream", "api_key_env", "allow_private_ips"));
  control::ModelRoute route{.origin = document.place(node)};
  const auto read = [&](std::string_view key, auto use) {
    const std::string text = document.required_text(fields, key);
    document.at(fields.at(key), [&] { use(trim(text)); });
  };
  read("name", [&](std::string_view models) {
    const auto stars = std::count(models.begin(), models.end(), '*');
    if (models.empty() || stars > (models.starts_with('*') || models.ends_with('*') ? 1 : 0)) {
      throw failure("'{}' is not a model's name", models)
          .with_remedy("write an exact one, prefix*, *suffix or *");
    }
    route.models = models;
  });
  read("provider", [&](std::string_view name) { route.provider = parse_choice<control::Provider>(name); });
  read("upstream", [&](std::string_view text) {
    const auto url = Url::parse(text);
    if (!url || !url->host || url->credentials || printable(url->path) != url->path ||
        url->path.find_first_of("? ") != std::string::npos) {
      fail(
          "'upstream' takes an http or https URL with no password or query, as in https://models.example/v1");
    }
    route.upstream = text;
  });
  if (fields.contains("api_key_env"))
    read("api_key_env", [&](std::string_view name) { route.api_key_env = parse_variable_name(name); });
  if (const toml::node* opt_in = fields.get("allow_private_ips"))
    route.allow_private_ips = document.toggle(*opt_in, "allow_private_ips");
  return route;
}

void read_source(const Document& document, const toml::node& node, const Path& folder,
                 SecretSetting& setting) {
  const toml::table& source = document.table(node, "from", spellings("env", "file", "command"));
  if (source.size() != 1) fail("{}: 'from' takes one of env, file and command", document.place(node));
  setting.from_variable.clear();
  setting.from_command = document.texts(source, "command");
  if (source.contains("command") && setting.from_command.empty())
    fail("{}: the command is empty", document.place(node));
  const std::string text = source.contains("command") ? "" : document.text(source.begin()->second, "from");
  document.at(node, [&] {
    if (source.contains("env")) setting.from_variable = parse_variable_name(text);
    if (source.contains("file")) setting.from_file = parse_path({text, {}, folder});
  });
}

void read_secret(const Document& document, const toml::node& node, const Path& folder, Settings& settings) {
  const toml::table& fields = document.table(
      node, "secrets", spellings("env", "hosts", "from", "refresh", "in", "other_credentials"));
  const std::string name = document.required_text(fields, "env");
  const Strings hosts = document.texts(fields, "hosts");
  const Strings places = fields.contains("in") ? document.texts(fields, "in") : Strings{"header"};
  const std::string refresh = fields.contains("refresh") ? document.required_text(fields, "refresh") : "";
  SecretSetting setting{.secret = {.in_header = false},
                        .from_variable = std::string(trim(name)),
                        .origin = document.place(node)};
  control::Secret& secret = setting.secret;
  if (const toml::node* source = fields.get("from")) read_source(document, *source, folder, setting);
  if (const toml::node* others = fields.get("other_credentials"))
    secret.allows_other_credentials = document.toggle(*others, "other_credentials");
  document.at(node, [&] {
    secret.name = parse_variable_name(name);
    for (const std::string& host : hosts) secret.hosts.push_back(parse_secret_host(host, setting.origin));
    for (const std::string& text : places) {
      const std::string_view place = trim(text);
      if (lowercase(place) == "header") {
        secret.in_header = true;
      } else if (lowercase(place).starts_with("query:") && place.size() > 6) {
        secret.query_keys.emplace_back(trim(place.substr(6)));
      } else {
        fail("'{}' is not one of header and query:KEY", place);
      }
    }
    if (places.empty()) fail("'in' names no place for the secret");
    if (!refresh.empty()) setting.refresh = parse_duration(refresh);
    if (setting.refresh && !setting.from_variable.empty())
      throw failure("a variable cannot change during a run")
          .with_remedy("leave out 'refresh', or take the secret from a file or a command");
    add_secret_setting(settings, std::move(setting));
  });
}

/// The keys whose values are more than a flag's. False if `key` is not one of them.
bool read_structured(const Document& document, const std::string& key, const toml::node& node,
                     Settings& settings) {
  const auto each = [&](auto& list, auto read) {
    for (const toml::node& item : document.array(&node, key)) list.push_back(read(item));
    return true;
  };
  const auto rule = [&](const toml::node& item) { return document.rule(item, key); };
  if (key == "run.command") {
    if (!node.is_array())
      fail("{}: 'command' is a list of words, as in [\"ls\", \"-l\"]", document.place(node));
    settings.command.clear();
    return each(settings.command, [&](const toml::node& item) { return document.text(item, key); });
  }
  if (key == "overlaynet.rules" || key == "overlaynet.allow") return each(settings.rules.allow, rule);
  if (key == "overlaynet.deny") return each(settings.rules.deny, rule);
  if (key == "overlaynet.limits")
    return each(settings.rules.limits, [&](const toml::node& item) { return document.limit(item); });
  if (key == "gateway.routes")
    return each(settings.routes, [&](const toml::node& item) { return read_route(document, item); });
  return false;
}

void read_option(const Document& document, const Option& option, const toml::node& node, const Path& folder,
                 Settings& settings) {
  const auto apply = [&](const toml::node& value, const std::string& text) {
    document.at(value, [&] { option.give(settings, {text, document.place(value), folder}); });
  };
  if (option.shape == Option::Shape::toggle)
    return apply(node, document.toggle(node, option.key) ? "true" : "false");
  if (option.shape != Option::Shape::list) return apply(node, document.text(node, option.key));
  for (const toml::node& item : document.array(&node, option.key))
    apply(item, document.text(item, option.key));
}

std::vector<std::string_view> keys_in(const std::string& prefix) {
  std::vector<std::string_view> keys{"run.command", "overlaynet.rules", "gateway.routes"};
  for (const Option& option : options()) keys.push_back(option.key);
  std::erase_if(keys, [&](std::string_view key) { return !key.starts_with(prefix); });
  for (std::string_view& key : keys) key.remove_prefix(prefix.size());
  return keys;
}

}  // namespace

void load_config(const Path& file, std::string_view content, Settings& settings) {
  const Document document(file, content);
  const Path absolute = std::filesystem::absolute(file).lexically_normal();
  settings.config_files.push_back(absolute);
  constexpr auto tables = spellings("run", "overlaynet", "vm", "gateway", "secrets");
  for (const auto& [name, value] : document.root()) {
    if (name == "network")
      throw failure("{}: [network] is for a policy file", document.place(value))
          .with_remedy("with --config, put the rules under [overlaynet]");
    const auto home = std::ranges::find_if(tables, [&, key = name.str()](std::string_view table) {
      return contains(keys_in(std::string(table) + "."), key);
    });
    if (home != tables.end())
      throw failure("{}: '{}' belongs in a table", document.place(value), name.str())
          .with_remedy("put [{}] above it", *home);
  }
  for (const auto& [table, members] : document.table(document.root(), "the file", tables)) {
    if (table == "secrets") {
      for (const toml::node& secret : document.array(&members, "secrets"))
        read_secret(document, secret, absolute.parent_path(), settings);
      continue;
    }
    const std::string prefix = std::string(table.str()) + ".";
    for (const auto& [name, node] :
         document.table(members, fmt::format("[{}]", table.str()), keys_in(prefix))) {
      const std::string key = prefix + std::string(name.str());
      if (read_structured(document, key, node, settings)) continue;
      read_option(document, *std::ranges::find(options(), key, &Option::key), node, absolute.parent_path(),
                  settings);
    }
  }
}

}  // namespace pvisor::launcher
