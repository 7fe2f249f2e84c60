#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pvisor/base/address.hpp"

namespace pvisor::engine {

enum class DnsType : std::uint16_t { a = 1, ptr = 12, mx = 15, txt = 16, aaaa = 28, srv = 33, https = 65 };
enum class DnsCode : std::uint8_t { ok = 0, server_failure = 2, no_such_name = 3, not_implemented = 4 };

struct DnsQuery {
  std::uint16_t id = 0;
  bool recursion_desired = false;
  /// An ordinary query in the Internet class.
  bool standard = true;
  /// In lower case, without the final dot. A dot or a strange byte inside a label is written as an escape, so
  /// such a name can never pass for another.
  std::string name;
  DnsType type{};
  /// The most that the asker takes over UDP, if it spoke EDNS.
  std::optional<std::uint16_t> edns_size;
  ByteString question;
};

/// `data` holds no compression pointers, so it can be copied into another message.
struct DnsRecord {
  std::uint32_t ttl = 0;
  ByteString data;
};

struct DnsAnswer {
  DnsCode code = DnsCode::ok;
  std::vector<DnsRecord> records;
  /// Whose records they are. In a reply of ours, empty stands for the name that was asked for.
  std::string canonical_name;
};

std::optional<DnsQuery> parse_dns_query(Bytes message);
/// Over UDP, a reply that doesn't fit has no records and says that it was truncated.
ByteString build_dns_reply(const DnsQuery& query, const DnsAnswer& answer, bool over_udp);
/// The records of one type in a server's reply. A TTL is no longer than that of any alias before it.
std::optional<DnsAnswer> parse_dns_answer(Bytes reply, DnsType type);

ByteString encode_dns_name(const std::string& name);
/// The address in a name under in-addr.arpa.
std::optional<IpAddress> address_in_reverse_name(std::string_view name);

}  // namespace pvisor::engine
