#include "pvisor/os/files.hpp"
#include "pvisor/os/places.hpp"
#include "targets.hpp"

namespace {
const pvisor::fuzz::Target* chosen = nullptr;
}

/// $FUZZ_TARGET names the target. Its seeds are written to $FUZZ_CORPUS.
extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  using namespace pvisor;
  chosen = &fuzz::targets().at(places::variable("FUZZ_TARGET").value());
  int number = 0;
  for (const ByteString& seed : chosen->seeds)
    write_file(Path(places::variable("FUZZ_CORPUS").value()) / ("seed" + std::to_string(++number)),
               as_text(seed));
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  chosen->run({data, size});
  return 0;
}
