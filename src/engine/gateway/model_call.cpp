#include "model_call.hpp"

namespace pvisor::engine {

using control::CaptureLevel;

constexpr std::size_t longest_name = 1024;

ModelCall::ModelCall(record::Ledger& ledger, const GatewayConfig& config, Budget& budget, Subject subject,
                     std::shared_ptr<const Replacements> secrets)
    : ledger_(ledger),
      config_(config),
      budget_(budget),
      subject_(std::move(subject)),
      secrets_(std::move(secrets)),
      line_{{"time_unix_ms", unix_ms()},
            {"run_id", config.run_id},
            {"provider", subject_.provider},
            {"route", subject_.route},
            {"method", subject_.method},
            {"path", subject_.target.substr(0, std::min(subject_.target.find('?'), longest_name))},
            {"status", nullptr},
            {"streamed", false},
            {"complete", false}},
      charge_(budget) {}

ModelCall::~ModelCall() {
  if (!is_websocket_ || !request_.empty() || !reply_.empty()) record();
}

void ModelCall::on_request_body(std::string_view piece) {
  if (config_.level != CaptureLevel::summary || subject_.model.empty())
    keep(request_, piece, largest_kept_request);
}

bool ModelCall::on_response_head(HttpHead& head) {
  is_websocket_ = head.status == 101;
  line_["status"] = head.status;
  line_["streamed"] =
      is_websocket_ || head.field("Content-Type").value_or("").starts_with("text/event-stream");
  return true;
}

void ModelCall::keep(std::string& kept, std::string_view more, std::size_t most) {
  if (more.empty()) return;
  if (budget_.exhausted() || kept.size() + more.size() > most) line_["truncated"] = true;
  if (line_.contains("truncated")) return;
  kept += more;
  charge_.set(request_.capacity() + reply_.capacity());
}

void ModelCall::on_response_body(BodyPiece& piece) { keep(reply_, piece.text(), largest_kept_reply); }

void ModelCall::on_client_message(std::string_view piece, bool is_last) {
  if (!std::exchange(in_client_message_, !is_last) && !request_.empty()) {
    record();
    request_ = reply_ = {};
    line_.erase("truncated");
    line_["time_unix_ms"] = unix_ms();
    start_ = Clock::now();
  }
  keep(request_, piece, largest_kept_request);
}

/// Kept as if they were server-sent events.
void ModelCall::on_server_message(BodyPiece& piece, bool is_last) {
  std::string text = (std::exchange(in_server_message_, !is_last) ? "" : "data:") + std::string(piece.text());
  std::ranges::replace_if(
      text, [](char c) { return c == '\n' || c == '\r'; }, ' ');
  keep(reply_, is_last ? text + '\n' : text, largest_kept_reply);
}

std::string ModelCall::on_response_end() {
  line_["complete"] = true;
  return {};
}

void ModelCall::on_failure(const HttpReply& reply) { line_["error"] = trim(reply.body); }

void ModelCall::record() {
  const Json reply = read_reply(subject_.provider, reply_);
  line_["model"] =
      (subject_.model.empty() ? model_of(subject_.provider, subject_.target, request_) : subject_.model)
          .substr(0, longest_name);
  if (is_websocket_) line_["complete"] = reply.contains("status") && reply["status"] == "completed";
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
  secrets_->apply(text);  // A key in pieces, or in escapes, is whole again here.
  config_.capture(std::move(text) + "\n");
}

}  // namespace pvisor::engine
