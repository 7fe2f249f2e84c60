#include "pvisor/engine/daemon/engine.hpp"

#include "pvisor/base/error.hpp"
#include "run.hpp"

namespace pvisor::engine {

using control::Kind;

/// One launcher's connection.
class Engine::Client {
 public:
  Client(Engine& engine, Fd socket, Callback leave)
      : engine_(engine), channel_(engine.reactor_, std::move(socket)), leave_(std::move(leave)) {
    engine_.reactor_.set_shared(++engine_.connected_ > 1);
    channel_.send(Kind::hello, control::encode(engine.surroundings_.greeting));
    channel_.listen([this](Message message) { on_message(std::move(message)); }, [this] { this->leave(); });
  }

  void end(std::string_view why) {
    if (run_) run_->abort();
    channel_.pause();
    channel_.send(Kind::error, why);
    channel_.when_sent([this] { leave(); });
  }

 private:
  void on_message(Message message) try {
    if (run_) return run_->handle(std::move(message));
    if (message.as<Kind>() == Kind::hello) {
      const std::string version = control::decode<control::Greeting>(message.body).version;
      if (version != PVISOR_VERSION) fail("pvisord is version {} and pvisor is {}", PVISOR_VERSION, version);
      greeted_ = true;
    } else if (greeted_ && message.as<Kind>() == Kind::start) {
      run_.emplace(engine_.reactor_, channel_, control::decode<control::RunSpec>(message.body),
                   engine_.surroundings_);
    } else {
      fail("control message {} came before the run's start", message.kind);
    }
  } catch (const std::runtime_error& error) {
    end(error.what());
  }

  void leave() {
    if (!leave_) return;
    if (run_) run_->abort();
    std::exchange(leave_, nullptr)();
    engine_.reactor_.set_shared(--engine_.connected_ > 1);
    if (engine_.connected_ == 0) engine_.surroundings_.on_idle();
  }

  Engine& engine_;
  Channel channel_;
  Callback leave_;
  bool greeted_ = false;
  std::optional<EngineRun> run_;
};

Engine::Engine(Reactor& reactor, Surroundings surroundings)
    : reactor_(reactor), surroundings_(std::move(surroundings)), clients_(reactor) {}
Engine::~Engine() = default;

void Engine::serve(Fd launcher) { clients_.add(*this, std::move(launcher)); }

void Engine::stop() {
  clients_.for_each([](Client& client) { client.end("pvisord was stopped"); });
  if (connected_ == 0) surroundings_.on_idle();
}

}  // namespace pvisor::engine
