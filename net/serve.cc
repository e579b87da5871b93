#include "weft/net/serve.h"

#include <chrono>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

#include "weft/base/fatal.h"
#include "weft/runtime/runtime.h"
#include "weft/runtime/task_group.h"
#include "weft/sync/semaphore.h"
#include "weft/sync/sleep.h"

namespace weft::net {
namespace {

constexpr std::chrono::milliseconds kPauseAfterError(100);

struct Release {
  void operator()(Semaphore* vacancies) const { vacancies->release(); }
};

// One connection's share of the limit.
using Place = std::unique_ptr<Semaphore, Release>;

}  // namespace

bool serve(const Listener& listener, const ServeOptions& options,
           const std::function<void(Conn, const std::stop_token&)>& handler) {
  if (options.max_connections < 0) {
    throw std::invalid_argument("weft: ServeOptions::max_connections is negative");
  }
  const auto report = [&](const std::exception_ptr& error) noexcept {
    options.on_error ? options.on_error(error) : print_exception(error);
  };
  Semaphore vacancies(options.max_connections != 0 ? options.max_connections : Semaphore::max());
  TaskGroup connections({.on_error = report});

  while (vacancies.acquire(options.stop)) {
    Place place(&vacancies);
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
