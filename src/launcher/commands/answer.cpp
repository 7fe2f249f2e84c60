#include "commands.hpp"
#include "pvisor/base/error.hpp"
#include "pvisor/launcher/live/live.hpp"

namespace pvisor::launcher {
namespace {

int answer(const Arguments& arguments) {
  const std::string word = lowercase(arguments.operands[2]);
  if (!contains(spellings("once", "run", "deny"), word)) fail("'{}' is not one of once, run, deny", word);
  tell_run(arguments.run(), LiveKind::answer, arguments.operands[1] + ' ' + word);
  return 0;
}

}  // namespace

Command answer_command() {
  return {.name = "answer",
          .operands = "RUN ID once|run|deny",
          .summary = "Answer a question that `watch --json` has shown",
          .example = "pvisor answer last 1 once",
          .least_operands = 3,
          .most_operands = 3,
          .run = answer};
}

}  // namespace pvisor::launcher
