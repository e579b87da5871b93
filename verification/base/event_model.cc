#include <chrono>
#include <memory>

#include "weft/base/event.h"
#include "weft/verification/model.h"

namespace weft::internal {
namespace {

using std::chrono_literals::operator""ms;

struct PostThenDestroy {
  static constexpr int kThreads = 2;
  std::unique_ptr<Event> owned = std::make_unique<Event>();
  Event* event = owned.get();
  Shared<int> data;

  void thread(int index) {
    if (index == 0) {
      data.set(1);
      event->post();
    } else {
      event->wait();
      WEFT_MODEL_ASSERT(data.get() == 1);
      owned.reset();
    }
  }
};
WEFT_MODEL_TEST(Event, PostIsSeenAndTheOwnerMayThenDestroyIt, PostThenDestroy, {.preemptions = 4});

struct TimeoutRacesPost {
  static constexpr int kThreads = 2;
  Event event;
  Shared<int> data;

  void thread(int index) {
    if (index == 0) {
      data.set(1);
      event.post();
      return;
    }
    const TimePoint deadline = model::now() + 1ms;
    if (!event.wait_until(deadline)) {
      WEFT_MODEL_ASSERT(model::now() >= deadline);
      event.wait();
    }
    WEFT_MODEL_ASSERT(data.get() == 1);
    WEFT_MODEL_ASSERT(!event.wait_until(model::now()));
  }
};
WEFT_MODEL_TEST(Event, TimeoutNeitherLosesNorRepeatsAPost, TimeoutRacesPost, {.preemptions = 4});

struct TwoPosters {
  static constexpr int kThreads = 3;
  Event event;
  Atomic<int> work;

  void thread(int index) {
    if (index == 0) {
      while (work.load(relaxed) != 2) event.wait();
    } else {
      work.fetch_add(1, relaxed);
      event.post();
    }
  }
};
WEFT_MODEL_TEST(Event, MergedPostsPublishBothPosters, TwoPosters);

}  // namespace
}  // namespace weft::internal
