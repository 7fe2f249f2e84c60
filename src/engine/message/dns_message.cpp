#include "pvisor/engine/message/dns_message.hpp"

#include <arpa/nameser.h>

#include <array>

#include "pvisor/base/text.hpp"

namespace pvisor::engine {
namespace {

constexpr std::uint16_t offered_edns_size = 1232;

bool open_message(Bytes bytes, ns_msg& message) {
  return ns_initparse(bytes.data(), static_cast<int>(bytes.size()), &message) == 0;
}

/// Where a type's data ends in a name, the size of the fields before it.
std::optional<std::size_t> offset_of_name(DnsType type) {
  if (type == DnsType::mx) return 2;
  if (type == DnsType::srv) return 6;
  return std::nullopt;
}

std::optional<ByteString> uncompressed_data(const ns_msg& message, const ns_rr& record) {
  Reader reader(Bytes(record.rdata, record.rdlength));
  const auto offset = offset_of_name(static_cast<DnsType>(record.type));
  Writer data;
  if (!offset) return data.bytes(reader.rest()).take();
  data.bytes(reader.take(*offset));
  std::array<char, NS_MAXDNAME> name{};
  if (reader.empty() || ns_name_uncompress(ns_msg_base(message), ns_msg_end(message), reader.rest().data(),
                                           name.data(), name.size()) < 0) {
    return std::nullopt;
  }
  return data.bytes(encode_dns_name(name.data())).take();
}

}  // namespace

std::optional<DnsQuery> parse_dns_query(Bytes message) {
  ns_msg parsed{};
  ns_rr record{};
  if (!open_message(message, parsed) || ns_msg_getflag(parsed, ns_f_qr) != 0) return std::nullopt;
  if (ns_msg_count(parsed, ns_s_qd) != 1 || ns_parserr(&parsed, ns_s_qd, 0, &record) != 0)
    return std::nullopt;

  DnsQuery query{.id = static_cast<std::uint16_t>(ns_msg_id(parsed)),
                 .recursion_desired = ns_msg_getflag(parsed, ns_f_rd) != 0,
                 .standard = ns_msg_getflag(parsed, ns_f_opcode) == ns_o_query && record.rr_class == ns_c_in,
                 .name = lowercase(record.name),
                 .type = static_cast<DnsType>(record.type)};
  query.question = Writer().bytes(encode_dns_name(record.name)).u16(record.type).u16(record.rr_class).take();
  if (ns_msg_count(parsed, ns_s_ar) > 0 && ns_parserr(&parsed, ns_s_ar, 0, &record) == 0 &&
      record.type == ns_t_opt) {
    query.edns_size = std::max<std::uint16_t>(record.rr_class, NS_PACKETSZ);
  }
  return query;
}

ByteString build_dns_reply(const DnsQuery& query, const DnsAnswer& answer, bool over_udp) {
  constexpr std::size_t record_header_size = 12;
  constexpr std::size_t edns_record_size = 11;
  std::size_t size = NS_HFIXEDSZ + query.question.size() + (query.edns_size ? edns_record_size : 0);
  for (const DnsRecord& record : answer.records) size += record_header_size + record.data.size();
  const ByteString alias = answer.canonical_name.empty() || answer.canonical_name == query.name
                               ? ByteString()
                               : encode_dns_name(answer.canonical_name);
  if (!alias.empty()) size += record_header_size + alias.size();
  const std::size_t udp_limit = std::min(query.edns_size.value_or(NS_PACKETSZ), offered_edns_size);
  const bool truncated = size > (over_udp ? udp_limit : NS_MAXMSG);
  const auto records = truncated ? std::span<const DnsRecord>() : std::span(answer.records);

  constexpr unsigned reply_with_recursion_available = 0x8080;
  Writer reply;
  reply.u16(query.id).u16(reply_with_recursion_available | (truncated ? 0x0200U : 0) |
                          (query.recursion_desired ? 0x0100U : 0) | static_cast<unsigned>(answer.code));
  const bool has_alias = !alias.empty() && !records.empty();
  reply.u16(1)
      .u16(records.size() + (has_alias ? 1 : 0))
      .u16(0)
      .u16(query.edns_size ? 1 : 0)
      .bytes(query.question);
  constexpr std::size_t pointer = 0xc000;
  std::size_t owner = pointer | NS_HFIXEDSZ;
  if (has_alias) {
    reply.u16(owner).u16(ns_t_cname).u16(ns_c_in).u32(records[0].ttl).u16(alias.size());
    owner = pointer | reply.size();
    reply.bytes(alias);
  }
  for (const DnsRecord& record : records) {
    reply.u16(owner).u16(static_cast<std::uint16_t>(query.type)).u16(ns_c_in).u32(record.ttl);
    reply.u16(record.data.size()).bytes(record.data);
  }
  if (query.edns_size) reply.u8(0).u16(ns_t_opt).u16(offered_edns_size).zeros(6);
  return reply.take();
}

std::optional<DnsAnswer> parse_dns_answer(Bytes reply, DnsType type) {
  ns_msg message{};
  if (!open_message(reply, message)) return std::nullopt;
  DnsAnswer answer;
  std::uint32_t ttl = 86400;
  for (int i = 0; i < ns_msg_count(message, ns_s_an); ++i) {
    ns_rr record{};
    if (ns_parserr(&message, ns_s_an, i, &record) != 0) return std::nullopt;
    ttl = std::min(ttl, record.ttl);
    if (record.type != static_cast<std::uint16_t>(type) || record.rr_class != ns_c_in) continue;
    auto data = uncompressed_data(message, record);
    if (!data) return std::nullopt;
    answer.canonical_name = lowercase(record.name);
    answer.records.push_back({ttl, std::move(*data)});
  }
  return answer;
}

ByteString encode_dns_name(const std::string& name) {
  ByteString encoded(NS_MAXCDNAME);
  const int size = ns_name_compress(name.c_str(), encoded.data(), encoded.size(), nullptr, nullptr);
  if (size < 0) return {0};
  encoded.resize(static_cast<std::size_t>(size));
  return encoded;
}

std::optional<IpAddress> address_in_reverse_name(std::string_view name) {
  constexpr std::string_view zone = ".in-addr.arpa";
  if (!name.ends_with(zone)) return std::nullopt;
  const auto backwards = IpAddress::parse(name.substr(0, name.size() - zone.size()));
  if (!backwards || !backwards->is_v4()) return std::nullopt;
  return IpAddress(__builtin_bswap32(backwards->v4()));
}

}  // namespace pvisor::engine
