#include "pvisor/launcher/config/document.hpp"

#include "values.hpp"

namespace pvisor::launcher {

namespace {

/// Just past the TOML string that starts at `at`.
std::size_t end_of_string(std::string_view text, std::size_t at) {
  const char quote = text[at];
  const std::string triple(3, quote);
  const bool multiline = text.substr(at, 3) == triple;
  for (at += multiline ? 3 : 1; at < text.size(); ++at) {
    if (text[at] == '\\' && quote == '"') {
      ++at;
    } else if (multiline ? text.substr(at, 3) == triple : text[at] == quote) {
      return multiline ? text.find_first_not_of(quote, at) : at + 1;
    }
  }
  return text.size();
}

/// toml++ limits the nesting of brackets, but recurses once for each part of a dotted key, without a limit.
void refuse_long_keys(const Path& file, std::string_view text) {
  std::size_t dots = 0;
  for (std::size_t at = 0; (at = text.find_first_of("\"'#.=,\n", at)) != std::string_view::npos;) {
    if (text[at] == '"' || text[at] == '\'') {
      at = end_of_string(text, at);
    } else if (text[at] == '#') {
      at = text.find('\n', at);
    } else if (dots = text[at++] == '.' ? dots + 1 : 0; dots >= Document::deepest) {
      throw failure("{}:{}: a key has more than {} parts", file.native(),
                    1 + std::ranges::count(text.substr(0, at), '\n'), Document::deepest)
          .with_remedy("no setting has more than three");
    }
  }
}

}  // namespace

Document::Document(Path file, std::string_view content) : file_(std::move(file)) {
  if (content.starts_with("\xff\xfe") || content.starts_with("\xfe\xff") || contains(content, '\0')) {
    throw failure("{}:1: the file is UTF-16, or not text", file_.native()).with_remedy("save it as UTF-8");
  }
  refuse_long_keys(file_, content);
  try {
    root_ = toml::parse(content);
  } catch (const toml::parse_error& error) {
    const std::string_view cause = error.description();
    const char* fix = cause.find("utf-8") != std::string_view::npos
                          ? "save the file as UTF-8"
                          : "check that line's quotes, brackets and line end";
    throw failure("{}:{}: {}", file_.native(), error.source().begin.line, cause).with_remedy("{}", fix);
  }
}

const toml::table& Document::table(const toml::node& node, std::string_view key,
                                   std::span<const std::string_view> known) const {
  const toml::table* table = node.as_table();
  if (table == nullptr) fail("{}: '{}' must be a table, with keys such as {}", place(node), key, known[0]);
  for (const auto& [name, value] : *table) {
    if (contains(known, name.str())) continue;
    throw failure("{}:{}: unknown key '{}' in {}", file_.native(), name.source().begin.line, name.str(), key)
        .with_remedy("{}it takes {}", guess_for(name.str(), known), join(known, ", "));
  }
  return *table;
}

const toml::array& Document::array(const toml::node* node, std::string_view key) const {
  static const toml::array none;
  if (node == nullptr) return none;
  if (node->is_table())
    throw failure("{}: '{}' is a list", place(*node), key).with_remedy("write its header in double brackets");
  if (!node->is_array())
    throw failure("{}: '{}' is a list", place(*node), key).with_remedy("put its value in square brackets");
  return *node->as_array();
}

std::string Document::text(const toml::node& node, std::string_view key) const {
  if (node.is_integer()) return std::to_string(node.as_integer()->get());
  if (!node.is_string()) fail("{}: '{}' takes a string in quotes, or a whole number", place(node), key);
  const std::string& text = node.as_string()->get();
  if (contains(text, '\0'))
    throw failure("{}: '{}' holds a NUL character", place(node), key).with_remedy("remove it");
  return text;
}

std::string Document::required_text(const toml::table& table, std::string_view key) const {
  if (!table.contains(key)) fail("{}: this table needs a '{}'", place(table), key);
  return text(table.at(key), key);
}

Strings Document::texts(const toml::table& table, std::string_view key) const {
  Strings all;
  for (const toml::node& item : array(table.get(key), key)) all.push_back(text(item, key));
  return all;
}

bool Document::toggle(const toml::node& node, std::string_view key) const {
  if (!node.is_boolean()) fail("{}: '{}' takes true or false, without quotes", place(node), key);
  return node.as_boolean()->get();
}

namespace {

policy::Pattern read_host(const Document& document, const toml::table& table) {
  const std::string host = document.required_text(table, "host");
  return document.at(table.at("host"), [&] {
    const policy::Target target = policy::Target::parse(host);
    if (target.port || target.udp)
      throw failure("'host' takes a host alone").with_remedy("ports and transports have keys of their own");
    return target.host;
  });
}

std::uint16_t read_port(const Document& document, const toml::node& node) {
  const std::string port = document.text(node, "port");
  return document.at(node, [&] { return policy::parse_port(port); });
}

}  // namespace

policy::Rule Document::rule(const toml::node& node, std::string_view key) const {
  if (node.is_string())
    return at(node, [&] { return policy::Rule::from_target(node.as_string()->get(), place(node)); });
  if (node.is_table() && node.as_table()->contains("request")) return request_rule(node, key);
  const toml::table& fields = table(node, key, spellings("host", "ports", "transports", "allow_private_ips"));
  policy::Rule rule{.host = read_host(*this, fields), .origin = place(node)};
  for (const toml::node& port : array(fields.get("ports"), "ports"))
    rule.ports.push_back(read_port(*this, port));
  for (const toml::node& transport : array(fields.get("transports"), "transports")) {
    const std::string name = text(transport, "transports");
    rule.transports.push_back(at(transport, [&] { return parse_choice<policy::Transport>(name); }));
  }
  if (const toml::node* opt_in = fields.get("allow_private_ips"))
    rule.allow_private_ips = toggle(*opt_in, "allow_private_ips");
  return rule;
}

policy::Rule Document::request_rule(const toml::node& node, std::string_view key) const {
  const toml::table& fields = table(node, key, spellings("request", "allow_private_ips", "graphql_queries"));
  policy::Rule made = rule(fields.at("request"), "request");
  if (!made.request)
    fail("{}: 'request' takes methods and a URL, as in \"GET https://example.com/**\"", place(node));
  if (const toml::node* opt_in = fields.get("allow_private_ips"))
    made.allow_private_ips = toggle(*opt_in, "allow_private_ips");
  if (const toml::node* queries = fields.get("graphql_queries"))
    made.request->graphql_queries = toggle(*queries, "graphql_queries");
  if (made.request->graphql_queries && key.ends_with("deny"))
    fail("{}: 'graphql_queries' is for an allow rule", place(node));
  return made;
}

policy::Limit Document::limit(const toml::node& node) const {
  if (node.is_string())
    return at(node, [&] { return policy::Limit::parse(node.as_string()->get(), place(node)); });
  const toml::table& fields = table(node, "limits", spellings("host", "port", "bytes_per_second"));
  const std::string rate = required_text(fields, "bytes_per_second");
  policy::Limit limit{.bytes_per_second = at(fields.at("bytes_per_second"),
                                             [&] { return parse_count(rate, 1, 1'000'000'000'000); }),
                      .origin = place(node)};
  if (fields.contains("host")) limit.host = read_host(*this, fields);
  if (const toml::node* port = fields.get("port")) limit.port = read_port(*this, *port);
  return limit;
}

}  // namespace pvisor::launcher
