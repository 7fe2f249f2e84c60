#include "key_filter.hpp"

namespace pvisor::engine {

void KeyFilter::on_request_head(HttpHead& head) {
  for (const char* name : key_fields) head.remove(name);
  // Inside a compressed body, or across two ranges, an echo of the key would pass unseen.
  head.remove("Range");
  head.set("Accept-Encoding", "identity");
  if (route_.api_key.empty()) return;
  head.set(key_fields.at(static_cast<std::size_t>(route_.provider)),
           (route_.provider == control::Provider::openai ? "Bearer " : "") + route_.api_key);
}

bool KeyFilter::on_response_head(HttpHead& head) {
  redactor_.redact(head.reason);
  for (HttpField& field : head.fields) {
    redactor_.redact(field.name);
    redactor_.redact(field.value);
  }
  return lowercase(head.field("Content-Encoding").value_or("identity")) == "identity";
}

}  // namespace pvisor::engine
