#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pvisor/base/bytes.hpp"

namespace pvisor::engine {

struct HttpField {
  std::string name;
  std::string value;
};

/// In any letter case.
bool is_same_name(std::string_view one, std::string_view other);

struct HttpHead {
  std::string method;  ///< Of a request.
  std::string target;
  unsigned status = 0;  ///< Of a response.
  std::string reason;
  bool version_1_1 = true;
  std::vector<HttpField> fields;

  // What the fields say about the message.
  bool chunked = false;
  std::optional<std::uint64_t> length;
  bool keep_alive = false;
  bool upgrade = false;

  /// The first field of that name, in any letter case.
  std::optional<std::string_view> field(std::string_view name) const;
  void remove(std::string_view name);
  void set(std::string_view name, std::string value);
  /// The target, without its query.
  std::string_view path() const { return std::string_view(target).substr(0, target.find('?')); }
  void forget_length() {
    length.reset();
    remove("Content-Length");
  }
  /// The start line, the fields and the blank line.
  std::string serialize() const;
};

/// Beast's HTTP/1 parser over one direction of a connection, fed in pieces of any size. It is stricter than
/// Beast wherever two servers could disagree on where a message ends.
class HttpReader {
 public:
  enum class Side { requests, responses };
  enum class Next {
    body,     ///< Whatever the head announces.
    no_body,  ///< As in the reply to HEAD.
    stop,     ///< What follows the head is not for this reader.
  };
  enum class Fault { none, malformed, too_large };

  class Handler {
   public:
    virtual Next on_head(HttpHead& head) = 0;
    /// Without its chunk framing.
    virtual void on_body(Bytes /*piece*/) {}
    /// False to stop before the next message.
    virtual bool on_end() { return true; }

   protected:
    ~Handler() = default;
  };

  HttpReader(Side side, Handler& handler);
  ~HttpReader();

  /// Returns what was not read, which is nothing unless the handler said to stop or there is a fault.
  Bytes feed(Bytes data);
  /// The peer closed. True if that leaves no message cut short.
  bool finish();

  Fault fault() const;
  bool between_messages() const;
  std::size_t buffered() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace pvisor::engine
