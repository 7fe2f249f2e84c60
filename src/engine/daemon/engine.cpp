#include "pvisor/engine/daemon/engine.hpp"

#include "pvisor/base/error.hpp"
#include "run.hpp"

namespace pvisor::engine {

using control::Kind;

Engine::Engine(Reactor& reactor, Fd launcher, Dependencies dependencies)
    : reactor_(reactor), dependencies_(std::move(dependencies)), channel_(reactor, std::move(launcher)) {
  channel_.send(Kind::hello, control::encode(dependencies_.greeting));
  channel_.listen([this](Message message) { on_message(std::move(message)); },
                  [this] {
                    if (run_) run_->abort();
                    dependencies_.on_done();
                  });
}

Engine::~Engine() = default;

void Engine::stop(std::string_view why) {
  if (run_) run_->abort();
  channel_.pause();
  channel_.send(Kind::error, why);
  channel_.when_sent(dependencies_.on_done);
}

void Engine::on_message(Message message) try {
  if (run_) return run_->handle(std::move(message));
  if (message.as<Kind>() == Kind::hello) {
    const std::string version = control::decode<control::Greeting>(message.body).version;
    if (version != PVISOR_VERSION) fail("pvisord is version {} and pvisor is {}", PVISOR_VERSION, version);
    greeted_ = true;
  } else if (greeted_ && message.as<Kind>() == Kind::start) {
    run_ = std::make_unique<EngineRun>(reactor_, channel_, control::decode<control::RunSpec>(message.body),
                                       dependencies_);
  } else {
    fail("control message {} came before the run's start", message.kind);
  }
} catch (const std::runtime_error& error) {
  stop(error.what());
}

}  // namespace pvisor::engine
