#include "model_call.hpp"

namespace pvisor::engine {

using control::CaptureLevel;

constexpr std::size_t longest_name = 1024;

ModelCall::ModelCall(record::Ledger& ledger, const GatewayConfig& setup, Budget& budget,
                     const control::ModelRoute& route, const HttpHead& head, const std::string& model,
                     std::string_view request)
    : ledger_(ledger),
      setup_(setup),
      budget_(budget),
      provider_(route.provider),
      redactor_(route.api_key),
      line_{{"time_unix_ms", unix_ms()},
            {"run_id", setup.run_id},
            {"provider", route.provider},
            {"route", route.models},
            {"model", model.substr(0, longest_name)},
            {"method", head.method},
            {"path", head.target.substr(0, std::min(head.target.find('?'), longest_name))},
            {"status", nullptr},
            {"streamed", false},
            {"complete", false}},
      charge_(budget) {
  if (setup.level != CaptureLevel::summary) keep(request_, request);
}

ModelCall::~ModelCall() { record(); }

bool ModelCall::on_head(HttpHead& head) {
  redactor_.blot(head.reason);
  for (HttpField& field : head.fields) {
    redactor_.blot(field.name);
    redactor_.blot(field.value);
  }
  line_["status"] = head.status;
  line_["streamed"] = head.field("Content-Type").value_or("").starts_with("text/event-stream");
  // We ask for no compression. Inside it, an echo of the key would pass unseen.
  return lowercase(head.field("Content-Encoding").value_or("identity")) == "identity";
}

void ModelCall::keep(std::string& kept, std::string_view more) {
  if (budget_.exhausted()) line_["truncated"] = true;
  if (line_.contains("truncated")) return;
  kept += more;
  charge_.set(request_.capacity() + reply_.capacity());
}

std::string ModelCall::keep_reply(std::string piece) {
  if (reply_.size() + piece.size() > largest_kept_reply) line_["truncated"] = true;
  keep(reply_, piece);
  return piece;
}

std::string ModelCall::on_end() {
  line_["complete"] = true;
  return keep_reply(redactor_.finish());
}

void ModelCall::on_failure(const HttpReply& reply) { line_["error"] = trim(reply.body); }

void ModelCall::record() {
  const Json reply = read_reply(provider_, reply_);
  const Usage usage = usage_of(reply);
  record::Counters& counters = ledger_.counters();
  ++counters.model_calls;
  counters.input_tokens += usage.input_tokens.value_or(0);
  counters.output_tokens += usage.output_tokens.value_or(0);

  line_["duration_ms"] = std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - start_).count();
  line_["input_tokens"] = usage.input_tokens;
  line_["output_tokens"] = usage.output_tokens;
  if (setup_.level == CaptureLevel::dialogue) {
    line_["request"] = dialogue_of(parse_bounded(request_));
    line_["response"] = dialogue_of(reply);
  } else if (setup_.level == CaptureLevel::full) {
    line_["request"] = parse_bounded(request_);
    line_["response"] = reply.is_null() ? Json(reply_) : reply;
  }
  std::string text = to_text(line_);
  redactor_.blot(text);  // A key in pieces, or in escapes, is whole again here.
  setup_.capture(std::move(text) + "\n");
}

}  // namespace pvisor::engine
