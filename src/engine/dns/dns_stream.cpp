#include "pvisor/engine/dns/dns_stream.hpp"

#include "pvisor/engine/flow/upstream.hpp"

namespace pvisor::engine {
namespace {

constexpr std::size_t largest_query = 2048;

}  // namespace

DnsStream::DnsStream(Reactor& reactor, Nameserver& nameserver, Fd socket, Callback leave)
    : nameserver_(nameserver), socket_(reactor, std::move(socket)), leave_(std::move(leave)) {
  answer_next();
}

void DnsStream::read() {
  std::array<std::uint8_t, largest_query> buffer{};
  const Transfer received = Transfer::of(recv(socket_.fd(), buffer.data(), buffer.size(), 0));
  if (received.size == 0 && !received.would_block()) return leave_();
  input_.append(Bytes(buffer).first(received.size));
  answer_next();
}

void DnsStream::answer_next() {
  Reader reader(input_.front());
  const std::size_t size = reader.u16();
  const Bytes query = reader.take(size);
  if (size > largest_query) return leave_();
  if (!reader.ok()) return socket_.when_readable([this] { read(); });
  input_.consume(2 + size);
  const bool understood = nameserver_.answer(query, false, lifetime_.guard([this](Bytes reply) {
    output_.append(Writer().u16(reply.size()).bytes(reply).take());
    socket_.when_writable([this] { write(); });
  }));
  if (!understood) leave_();
}

void DnsStream::write() {
  const Transfer sent =
      Transfer::of(send(socket_.fd(), output_.front().data(), output_.size(), MSG_NOSIGNAL));
  if (sent.error != 0 && !sent.would_block()) return leave_();
  output_.consume(sent.size);
  if (!output_.empty()) return socket_.when_writable([this] { write(); });
  output_.clear();
  answer_next();
}

}  // namespace pvisor::engine
