#include "weft/runtime/stop_cascade.h"

#include <utility>
#include <vector>

#include "weft/base/atomic.h"
#include "weft/runtime/runtime.h"

namespace weft::internal {
namespace {

class StopCascade {
 public:
  static void pass_on(std::stop_source stop) {
    if (StopCascade* const running = Running::get()) return running->descend(std::move(stop));
    const PinThread pin;  // Whatever a user's callback does, it finds the same Running afterwards.
    StopCascade cascade;
    Running::set(&cascade);
    cascade.descend(std::move(stop));
    while (!cascade.put_off_.empty()) {
      std::stop_source next = std::move(cascade.put_off_.back());
      cascade.put_off_.pop_back();
      cascade.descend(std::move(next));
    }
    Running::set(nullptr);
  }

 private:
  using Running = ThreadLocal<StopCascade, StopCascade*>;
  static constexpr int kDeepest = 8;

  // Opaque, as TaskGroup::request_stop() is.
  WEFT_OPAQUE void descend(std::stop_source stop) {
    if (depth_ == kDeepest) return put_off_.push_back(std::move(stop));
    ++depth_;
    stop.request_stop();
    --depth_;
  }

  int depth_ = 0;
  std::vector<std::stop_source> put_off_;  // Shares, since their owners may end meanwhile.
};

}  // namespace

void pass_stop_on(std::stop_source stop) { StopCascade::pass_on(std::move(stop)); }

}  // namespace weft::internal
