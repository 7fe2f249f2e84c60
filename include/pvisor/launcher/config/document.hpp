#pragma once

#include <functional>

#include <toml++/toml.h>

#include "pvisor/base/error.hpp"
#include "pvisor/os/files.hpp"
#include "pvisor/policy/rule.hpp"

namespace pvisor::launcher {

/// A TOML file, read so that each error has the file, the line and the fix.
class Document {
 public:
  static constexpr std::size_t largest = std::size_t{1} << 20;
  static constexpr std::size_t deepest = TOML_MAX_NESTED_VALUES;  ///< In brackets, or in the parts of a key.

  Document(Path file, std::string_view content);

  const toml::table& root() const { return root_; }
  std::string place(const toml::node& node) const {
    return fmt::format("{}:{}", file_.native(), node.source().begin.line);
  }
  /// Runs `work`, and puts the node's place before any Error from it.
  template <typename Work>
  auto at(const toml::node& node, Work&& work) const {
    return at_place(place(node), std::forward<Work>(work));
  }

  // Each throws unless the node, called `key`, is what it asks for.

  /// A table with no key outside `known`.
  const toml::table& table(const toml::node& node, std::string_view key,
                           std::span<const std::string_view> known) const;
  /// Nothing is an empty list.
  const toml::array& array(const toml::node* node, std::string_view key) const;
  /// A string, or a whole number as text.
  std::string text(const toml::node& node, std::string_view key) const;
  std::string required_text(const toml::table& table, std::string_view key) const;
  /// The list of strings at `key`, which may be absent.
  Strings texts(const toml::table& table, std::string_view key) const;
  bool toggle(const toml::node& node, std::string_view key) const;

  // These take a string as on the command line, or a table.
  policy::Rule rule(const toml::node& node, std::string_view key) const;
  policy::Limit limit(const toml::node& node) const;

 private:
  policy::Rule request_rule(const toml::node& node, std::string_view key) const;

  Path file_;
  toml::table root_;
};

}  // namespace pvisor::launcher
