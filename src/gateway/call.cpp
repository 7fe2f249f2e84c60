#include "call.hpp"

namespace pvisor::gateway {

using policy::CaptureLevel;

Call::Call(record::Ledger& ledger, const Setup& setup, const policy::ModelRoute& route,
           const wire::HttpHead& head, const std::string& model, const Json& request)
    : ledger_(ledger),
      setup_(setup),
      provider_(route.provider),
      redactor_(route.api_key),
      line_{{"time_unix_ms", unix_ms()},
            {"run_id", setup.run_id},
            {"provider", route.provider},
            {"route", route.models},
            {"model", model},
            {"method", head.method},
            {"path", head.target.substr(0, head.target.find('?'))},
            {"status", nullptr},
            {"streamed", false},
            {"complete", false}} {
  if (setup.level != CaptureLevel::summary)
    line_["request"] = setup.level == CaptureLevel::full ? request : dialogue_of(request);
}

Call::~Call() { record(); }

bool Call::on_head(wire::HttpHead& head) {
  redactor_.blot(head.reason);
  for (wire::HttpField& field : head.fields) {
    redactor_.blot(field.name);
    redactor_.blot(field.value);
  }
  line_["status"] = head.status;
  line_["streamed"] = head.field("Content-Type").value_or("").starts_with("text/event-stream");
  // We ask for no compression. Inside it, an echo of the key would pass unseen.
  return lowercase(head.field("Content-Encoding").value_or("identity")) == "identity";
}

std::string Call::keep(std::string piece) {
  if (reply_.size() + piece.size() > largest_kept_reply) line_["truncated"] = true;
  if (!line_.contains("truncated")) reply_ += piece;
  return piece;
}

std::string Call::on_end() {
  line_["complete"] = true;
  return keep(redactor_.finish());
}

void Call::on_failure(const http::Reply& reply) { line_["error"] = trim(reply.body); }

void Call::record() {
  const Json reply = read_reply(provider_, reply_);
  const Usage usage = usage_of(reply);
  record::Counters& counters = ledger_.counters();
  ++counters.model_calls;
  counters.input_tokens += usage.input_tokens.value_or(0);
  counters.output_tokens += usage.output_tokens.value_or(0);

  line_["duration_ms"] = std::chrono::duration_cast<std::chrono::milliseconds>(Clock::now() - start_).count();
  line_["input_tokens"] = usage.input_tokens;
  line_["output_tokens"] = usage.output_tokens;
  if (setup_.level == CaptureLevel::dialogue) line_["response"] = dialogue_of(reply);
  if (setup_.level == CaptureLevel::full) line_["response"] = reply.is_null() ? Json(reply_) : reply;
  std::string text = to_text(line_);
  redactor_.blot(text);  // A key in pieces, or in escapes, is whole again here.
  setup_.capture(std::move(text) + "\n");
}

}  // namespace pvisor::gateway
