#include "sign_in.hpp"

#include <fnmatch.h>

#include "pvisor/base/json.hpp"
#include "pvisor/tree/tree.hpp"

namespace pvisor::launcher {
namespace {

/// By JSON pointer. An array counts as one value.
using Values = std::map<std::string, Json>;

/// Null unless it is an object of a sensible depth.
Json parse_object(const std::string& text) {
  bool is_too_deep = false;
  const Json json = Json::parse(
      text,
      [&](int depth, Json::parse_event_t /*event*/, Json& /*value*/) { return !(is_too_deep |= depth > 64); },
      false);
  return json.is_object() && !is_too_deep ? json : Json();
}

void add_values(const Json& json, const Json::json_pointer& at, Values& values) {
  if (!json.is_object() || json.empty()) {
    values[at.to_string()] = json;
    return;
  }
  for (const auto& item : json.items()) add_values(item.value(), at / item.key(), values);
}

Values values_in(const std::string& text) {
  Values values;
  add_values(parse_object(text), Json::json_pointer(), values);
  values.erase("");
  return values;
}

bool is_among(const Strings& patterns, const std::string& key) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), key.c_str(), FNM_PATHNAME | FNM_LEADING_DIR) == 0;
  });
}

/// Those of `now` that `before` has not, or has otherwise.
Values changed_values(const Values& before, Values now) {
  std::erase_if(now, [&](const auto& value) {
    return before.contains(value.first) && before.at(value.first) == value.second;
  });
  return now;
}

void set_value(Json& json, const std::string& key, const Json& value) {
  std::vector<std::string> names;
  for (Json::json_pointer pointer(key); !pointer.empty(); pointer.pop_back())
    names.insert(names.begin(), pointer.back());
  Json* place = &json;
  for (const std::string& name : names) {
    if (!place->is_object()) *place = Json::object();
    place = &(*place)[name];
  }
  if (!value.is_object() || !place->is_object()) *place = value;
}

std::string read_copy(const SignIn& file) try {
  const Fd folder = tree::open_folder(tree::parent_of(file.copy));
  return S_ISREG(tree::stamp_of(folder.get(), tree::name_in(file.copy)).mode)
             ? tree::content_of(folder.get(), tree::name_in(file.copy), 64 << 20)
             : "";
} catch (const Error&) {
  return {};
}

void write_like(const std::string& real, const std::string& path, const std::string& content) {
  const tree::Stamp stamp = tree::stamp_of(real);
  tree::put(tree::make_folders(tree::parent_of(path)).get(), tree::name_in(path), stamp ? stamp.mode : 0600,
            content);
}

/// A first sign-in is a change of account.
bool is_written_back(const SignIn& file, const Json& at_start, const std::string& key, bool same_account) {
  const auto holder = Json::json_pointer(key).parent_pointer();
  return is_among(file.keys.state, key) ||
         (same_account && is_among(file.keys.tokens, key) && !is_among(file.keys.account, key) &&
          at_start.contains(holder) && at_start.at(holder).is_object());
}

}  // namespace

bool SignInKeeper::has_other_account(const std::string& preset) const {
  return std::ranges::any_of(files_, [&](const SignIn& file) {
    const Values now =
        file.preset == preset && !file.keys.account.empty() ? values_in(read_copy(file)) : Values();
    return !now.empty() &&
           std::ranges::any_of(changed_values(now, values_in(file.at_start)), [&](const auto& value) {
             return is_among(file.keys.account, value.first) && !value.second.is_null();
           });
  });
}

bool SignInKeeper::write_back() {
  bool wrote = false;
  for (SignIn& file : files_) {
    const tree::Stamp stamp = tree::stamp_of(file.copy);
    if (std::exchange(seen_[file.copy], stamp) == stamp) continue;
    const std::string text = read_copy(file);
    if (text == file.written_back || parse_object(text).is_null()) continue;
    const bool same_account = !has_other_account(file.preset);
    std::erase_if(undo_, [&](const Undo& undo) {
      const bool is_recent = Clock::now() - undo.time < std::chrono::seconds(5);
      if (is_recent && !same_account && undo.preset == file.preset)
        write_like(undo.real, undo.real, undo.content);
      return !is_recent || (!same_account && undo.preset == file.preset);
    });
    const std::string before = read_small_file(file.real, 64 << 20);
    const Json at_start = parse_object(file.at_start);
    Json real = parse_object(before);
    bool has_change = false;
    bool has_token = false;
    for (const auto& [key, value] : changed_values(values_in(file.written_back), values_in(text))) {
      if (real.is_null() || !is_written_back(file, at_start, key, same_account)) continue;
      set_value(real, key, value);
      has_change = true;
      has_token |= is_among(file.keys.tokens, key);
    }
    if (has_change) {
      seen_.erase(file.copy);  // So that it is tried again if this throws.
      write_like(file.real, file.real, real.dump(2) + "\n");
    }
    if (has_token) undo_.insert(undo_.begin(), {Clock::now(), file.preset, file.real, before});
    file.written_back = text;
    wrote = true;
  }
  return wrote;
}

void SignInKeeper::finish(const Path& folder) {
  seen_.clear();
  write_back();
  std::map<std::string, bool> same_account;
  for (const SignIn& file : files_) same_account[file.preset] = !has_other_account(file.preset);
  for (const SignIn& file : files_) {
    const std::string text = read_copy(file);
    if (text.empty()) continue;
    const Json at_start = parse_object(file.at_start);
    Json held = parse_object(read_small_file(file.real, 64 << 20));
    const Json real = held;
    const Values before = values_in(file.at_start);
    const Values now = values_in(text);
    const auto is_held = [&](const std::string& key) {
      return !is_among(file.keys.forgotten, key) && !is_among(file.keys.state, key);
    };
    for (const auto& [key, value] : before) {
      const Json::json_pointer pointer(key);
      if (!now.contains(key) && is_held(key) && held.contains(pointer) &&
          held.at(pointer.parent_pointer()).is_object())
        held.at(pointer.parent_pointer()).erase(pointer.back());
    }
    for (const auto& [key, value] : changed_values(before, now)) {
      if (is_held(key) && !is_written_back(file, at_start, key, same_account[file.preset]))
        set_value(held, key, value);
    }
    const bool is_whole = real.is_null() || now.empty();
    if (is_whole ? text != file.at_start : held != real)
      write_like(file.real, folder.native() + file.real, is_whole ? text : held.dump(2) + "\n");
    tree::remove(tree::open_folder(tree::parent_of(file.copy)).get(), tree::name_in(file.copy));
  }
}

}  // namespace pvisor::launcher
