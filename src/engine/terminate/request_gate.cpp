#include "pvisor/engine/terminate/request_gate.hpp"

#include <fmt/format.h>

#include "pvisor/engine/http/framing.hpp"
#include "pvisor/engine/message/graphql.hpp"
#include "pvisor/url/url.hpp"
#include "pvisor/url_path/path.hpp"

namespace pvisor::engine {
namespace {

using policy::Request;
using policy::Verdict;
using record::Event;

constexpr std::size_t largest_graphql = std::size_t{1} << 20;

/// Logs an allowed request once its status is known, or it has ended without one.
class RequestLog final : public HttpFilter {
 public:
  RequestLog(record::Ledger& ledger, Event event) : ledger_(ledger), event_(std::move(event)) {}
  ~RequestLog() override { log(); }

  bool on_response_head(HttpHead& head) override {
    if (head.status >= 200 || head.status == 101) log(head.status);
    return true;
  }
  void on_failure(const HttpReply& reply) override {
    if (reply.status == 403) event_.reset();  // The denial has an event of its own.
    if (!event_) return;
    event_->verdict = Event::Outcome::failed;
    event_->error = trim(reply.body);
  }

 private:
  void log(unsigned status = 0) {
    if (!event_) return;
    event_->status = status;
    ledger_.log(*std::exchange(event_, std::nullopt));
  }

  record::Ledger& ledger_;
  std::optional<Event> event_;
};

bool is_authority_of(std::string_view authority, const Request& request) {
  const policy::Destination& dialled = request.destination;
  if (dialled.host.name() != nullptr && authority == *dialled.host.name()) return true;  // Spares the parse.
  const auto url = Url::parse((request.tls ? "https://" : "http://") + std::string(authority));
  return url && url->host && url->authority == authority && url->port == dialled.port &&
         (*url->host == dialled.host || url->host->alias() == dialled.host ||
          url->host == dialled.host.alias());
}

bool names_only_dialled_host(const HttpHead& head, const Request& request) {
  return head.field("Host") && std::ranges::all_of(head.fields, [&](const HttpField& field) {
           return !is_same_name(field.name, "Host") || is_authority_of(field.value, request);
         });
}

std::string advice_for(const Request& request, const Verdict& verdict) {
  if (verdict.denial == Reason::ambiguous_request)
    return "servers could read this path in more than one way; send it without dot segments, backslashes or "
           "control characters";
  if (verdict.by_layer || verdict.denial == Reason::explicit_deny)
    return "no flag can allow it, because of " + verdict.rule;
  return "to allow it, add --allow " + shell_quote(request.to_string());
}

}  // namespace

RequestPlan RequestGate::plan(const policy::Destination& destination, bool tls, const HttpHead& head) {
  const Request request{destination, tls, head.method, std::string(head.path())};
  const policy::Judge& judge = context_.judge;
  if (context_.budget.exhausted()) return text_reply(503, "this run's buffers are full; try again");
  if (is_same_name(head.method, "CONNECT") || (!head.target.starts_with('/') && head.target != "*"))
    return refuse(request, {Reason::ambiguous_request}, "this host is no proxy; ask for a path");
  if (!names_only_dialled_host(head, request))
    return refuse(request, {Reason::name_mismatch}, "its Host is not the one that was dialled");
  if (const auto field = judge.has_request_rules(destination) ? find_override(head) : std::nullopt)
    return refuse(request, {Reason::ambiguous_request},
                  fmt::format("{} could make it another request; leave that out", *field));

  const Verdict verdict = judge.admit_request(request);
  const bool asks = gate_.can_ask() && verdict.denial == Reason::request_not_allowed && !verdict.by_layer;
  if (!verdict.allowed() && !asks) return refuse(request, verdict);
  if (auto objection = vault_.examine(request, head))
    return refuse(request, {objection->reason}, std::move(objection->advice));
  if (!verdict.needs_graphql_queries) {
    Forward sending = forward(request, asks ? Verdict{.rule = "an answer"} : verdict);
    if (asks) put_to_person(sending, request);
    return sending;
  }
  return BufferBody{
      largest_graphql,
      [this, request, verdict](HttpHead& whole, const std::string& body) -> std::variant<HttpReply, Forward> {
        // In any other form, a server could find its operation somewhere else.
        const bool is_plain = !contains(whole.target, '?') && !whole.field("Content-Encoding");
        if (!is_plain || !has_only_graphql_queries(body))
          return refuse(
              request, {Reason::request_not_allowed, verdict.rule},
              "only GraphQL queries are allowed here; " + advice_for(request, {Reason::request_not_allowed}));
        whole.remove("Connection");  // It could have the type dropped again.
        whole.set("Content-Type", "application/json");
        return forward(request, verdict);
      }};
}

Forward RequestGate::forward(const Request& request, const Verdict& verdict) {
  Forward sending{{request.destination}, request.tls};
  sending.filters.reserve(4);
  sending.filters.push_back(
      std::make_unique<RequestLog>(context_.ledger, Event::about(request).with(verdict)));
  vault_.add_filters(request, sending.filters);
  if (auto capture = capture_ && vault_.has_secret_for(request.destination) ? capture_(request) : nullptr)
    sending.filters.push_back(std::move(capture));
  return sending;
}

void RequestGate::put_to_person(Forward& plan, const Request& request) {
  plan.await_approval = [this, request](std::function<void(std::optional<HttpReply>)> proceed) {
    gate_.ask(request.to_string(), [this, request, proceed = std::move(proceed)](Gate::Answer answer) {
      // A lasting answer has come first, as a new policy.
      Verdict verdict = context_.judge.admit_request(request, answer == Gate::Answer::once);
      if (answer == Gate::Answer::none) verdict = {Reason::unanswered};
      if (verdict.needs_graphql_queries) verdict = {Reason::request_not_allowed, verdict.rule};
      context_.reactor.post(
          [proceed, refusal = verdict.allowed() ? std::nullopt : std::optional(refuse(request, verdict))] {
            proceed(refusal);
          });
    });
  };
}

HttpReply RequestGate::refuse(const Request& request, const Verdict& verdict, std::string advice) {
  Event event = Event::about(request).with(verdict);
  event.status = 403;
  event.error = advice;
  const std::string target = event.target();
  context_.ledger.record_decision(std::move(event));
  return denial_reply(target, *verdict.denial, advice.empty() ? advice_for(request, verdict) : advice);
}

}  // namespace pvisor::engine
