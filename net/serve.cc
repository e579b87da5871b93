#include "weft/net/serve.h"

#include <chrono>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "weft/base/fatal.h"
#include "weft/channel/chan.h"
#include "weft/net/descriptor.h"
#include "weft/net/select.h"
#include "weft/runtime/runtime.h"
#include "weft/runtime/task_group.h"
#include "weft/sync/semaphore.h"
#include "weft/sync/sleep.h"

namespace weft::net {
namespace {

constexpr std::chrono::milliseconds kPauseAfterError(100);

// Ready at the listener's close or deadline, however many clients are queued.
template <typename Handler>
auto on_interruption(const Listener& listener, Handler handler) {
  return internal::on_readiness(internal::descriptor_of(listener), internal::Direction::kRead,
                                std::move(handler), internal::ReadinessCase::Until::kInterrupted);
}

// The limit on connections.
class Vacancies {
 public:
  struct Release {
    void operator()(Vacancies* vacancies) const {
      vacancies->count_.release();
      static_cast<void>(vacancies->released_.try_send(true));
    }
  };
  using Place = std::unique_ptr<Vacancies, Release>;

  explicit Vacancies(int limit) : count_(limit != 0 ? limit : Semaphore::max()) {}

  // Waits for a place. Null if the accepting ends first.
  Place take(const Listener& listener, const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (count_.try_acquire()) return Place(this);
      const bool interrupted = select(on_recv(released_, [](std::optional<bool>) { return false; }),
                                      on_stop(stop, [] { return false; }),
                                      on_interruption(listener, [] { return true; }));
      if (!interrupted) continue;
      if (!internal::descriptor_of(listener)->interruption(internal::Direction::kRead).ok()) break;
      sleep_for(kPauseAfterError, stop);  // The case is also ready if the poller refuses it.
    }
    return nullptr;
  }

 private:
  Semaphore count_;
  const Chan<bool> released_{1};  // A reason to look again, since a select takes no Semaphore.
};

}  // namespace

bool serve(const Listener& listener, const ServeOptions& options,
           const std::function<void(Conn, const std::stop_token&)>& handler) {
  if (options.max_connections < 0) {
    throw std::invalid_argument("weft: ServeOptions::max_connections is negative");
  }
  const auto report = [&](const std::exception_ptr& error) noexcept {
    options.on_error ? options.on_error(error) : print_exception(error);
  };
  Vacancies vacancies(options.max_connections);
  TaskGroup connections({.on_error = report});

  while (Vacancies::Place place = vacancies.take(listener, options.stop)) {
    absl::StatusOr<Conn> conn = listener.accept(options.stop);
    if (absl::IsCancelled(conn.status()) || absl::IsDeadlineExceeded(conn.status())) break;
    if (!conn.ok()) {
      internal::warn("warning: ", std::string(conn.status().message()));
      sleep_for(kPauseAfterError, options.stop);
      continue;
    }
    connections.go([&handler, place = std::move(place), conn = *std::move(conn)](
                       const std::stop_token& stop) mutable { handler(std::move(conn), stop); });
  }
  listener.close();
  return connections.wait_for(options.drain);
}

}  // namespace weft::net
