#include "model_call.hpp"

namespace pvisor::engine {

using control::CaptureLevel;

constexpr std::size_t longest_name = 1024;

ModelCall::ModelCall(record::Ledger& ledger, const GatewayConfig& config, Budget& budget,
                     const control::ModelRoute& route, const HttpHead& head, const std::string& model,
                     std::string_view request)
    : ledger_(ledger),
      config_(config),
      budget_(budget),
      provider_(route.provider),
      redactor_(route.api_key),
      line_{{"time_unix_ms", unix_ms()},
            {"run_id", config.run_id},
            {"provider", route.provider},
            {"route", route.models},
            {"model", model.substr(0, longest_name)},
            {"method", head.method},
            {"path", head.target.substr(0, std::min(head.target.find('?'), longest_name))},
            {"status", nullptr},
            {"streamed", false},
            {"complete", false}},
      charge_(budget) {
  if (config.level != CaptureLevel::summary) keep(request_, request);
}

ModelCall::~ModelCall() { record(); }

bool ModelCall::on_response_head(HttpHead& head) {
  line_["status"] = head.status;
  line_["streamed"] = head.field("Content-Type").value_or("").starts_with("text/event-stream");
  return true;
}

void ModelCall::keep(std::string& kept, std::string_view more) {
  if (budget_.exhausted()) line_["truncated"] = true;
  if (line_.contains("truncated")) return;
  kept += more;
  charge_.set(request_.capacity() + reply_.capacity());
}

std::string ModelCall::on_response_body(std::string piece) {
  if (reply_.size() + piece.size() > largest_kept_reply) line_["truncated"] = true;
  keep(reply_, piece);
  return piece;
}

std::string ModelCall::on_response_end() {
  line_["complete"] = true;
  return {};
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
  if (config_.level == CaptureLevel::dialogue) {
    line_["request"] = dialogue_of(parse_bounded(request_));
    line_["response"] = dialogue_of(reply);
  } else if (config_.level == CaptureLevel::full) {
    line_["request"] = parse_bounded(request_);
    line_["response"] = reply.is_null() ? Json(reply_) : reply;
  }
  std::string text = to_text(line_);
  redactor_.redact(text);  // A key in pieces, or in escapes, is whole again here.
  config_.capture(std::move(text) + "\n");
}

}  // namespace pvisor::engine
