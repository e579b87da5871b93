// PollState and Poller over a stand-in kernel, whose state is plain data that orders nothing.

#include "weft/verification/sync/stand_in_stop.h"
// The stand-in comes first.

#include <chrono>
#include <cstdint>
#include <optional>
#include <utility>

#include "weft/sched/poll/poll_state.h"
#include "weft/verification/base/stand_in_goroutine.h"
#include "weft/verification/model.h"

namespace weft::internal {
namespace {

using std::chrono_literals::operator""ms;

constexpr int kFd = 7;  // Every file gets this number.

// One descriptor's socket, its edge-triggered epoll, and poll(2).
class Kernel final : public Poller {
 public:
  Kernel() : Poller(1) { current = this; }

  void open(int file) {
    file_ = file;
    bytes_ = 0;
  }
  void close() {
    file_ = 0;
    key_ = 0;
    edge_ = false;
  }

  void arrive() {
    model::step();
    ++bytes_;
    raise_edge();
  }
  void hang_up() {
    model::step();
    hung_up_ = true;
    raise_edge();
  }

  // Takes one byte, and adds it to `total`. The caller believes that it reads `file`.
  Progress read(int file, int& total) {
    model::step();
    WEFT_MODEL_ASSERT(file_ == file);
    const Progress progress = readable() ? Progress::kDone : Progress::kBlocked;
    if (bytes_ != 0) {
      --bytes_;
      ++total;
    }
    model::step();
    return progress;
  }

  void collect(EventBatch& batch, TimePoint /*deadline*/) override {
    model::step();
    if (!std::exchange(edge_, false) || !readable()) return;
    batch.entries[batch.size++] = {key_, kReadable};
  }
  void interrupt() override {}

  void poll_once() {
    EventBatch batch;
    collect(batch, kNow);
    deliver(batch);
  }

  // Delivers edges until every other thread has ended, or sleeps for good.
  void poll_to_the_end() {
    do {
      poll_once();
      model::wait_until_quiet();
    } while (edge_);
  }

  bool readable() const { return bytes_ != 0 || hung_up_; }

  static inline Kernel* current = nullptr;
  Event sleeper;  // What a thread in poll(2) sleeps on.

 private:
  int subscribe(int /*fd*/, std::uint64_t key) override {
    model::step();
    WEFT_MODEL_ASSERT(file_ != 0);
    key_ = key;
    edge_ = readable();
    return 0;
  }

  void raise_edge() {
    edge_ = key_ != 0;
    sleeper.post();
  }

  int file_ = 0;
  int bytes_ = 0;
  bool hung_up_ = false;
  bool edge_ = false;
  std::uint64_t key_ = 0;
};

struct Host {
  static void enter_scheduler() {}
  static void leave_scheduler() {}
  static void await(Event& event) { event.wait(); }
  static bool is_ready(int /*fd*/, Direction /*direction*/) {
    model::step();
    const bool ready = Kernel::current->readable();
    model::step();
    return ready;
  }

  struct Wakeup {
    void post() const {
      WEFT_MODEL_ASSERT(alive.get());
      Kernel::current->sleeper.post();
    }
    static void sleep(int /*fd*/, Direction /*direction*/, WaitLimit limit) {
      if (!Kernel::current->readable()) Kernel::current->sleeper.wait_until(limit.deadline);
    }
    Shared<bool> alive = true;
  };
};

enum class Caller : bool { kThread, kGoroutine };

struct Scene {
  Scene() { open(1); }

  void open(int file) {
    kernel.open(file);
    state.open(kFd);
  }

  bool close() {
    if (state.close() != kFd) return false;
    kernel.close();
    return true;
  }

  IoEnd read(Caller caller = Caller::kGoroutine, int file = 1, WaitLimit limit = {}) {
    std::optional<StandInGoroutine> goroutine;
    if (caller == Caller::kGoroutine) goroutine.emplace();
    const IoCall call{Direction::kRead, goroutine ? &kernel : nullptr, limit};
    return state.perform(call, [&](int /*fd*/) { return kernel.read(file, received); }).end;
  }

  // As a select with one case, which is the socket's.
  void select() {
    const StandInGoroutine goroutine;
    for (Sighting seen; !(seen = state.look(Direction::kRead)).ready;) {
      Wait wait(Wait::Claimants::kMany);
      WaitNode node;
      const Watch watch(kernel, Direction::kRead, wait, node);
      if (state.watch(watch, seen) != Watching::kBegun) continue;
      wait.park_until({seen.deadline}, {});
      state.unwatch(watch);
    }
  }

  void check() const { WEFT_MODEL_ASSERT(!kernel.has_waiters()); }

  Kernel kernel;
  PollState<Host> state;
  int received = 0;
};

struct FreshTarget final : PollTarget {
  void on_event(std::uint32_t /*generation*/, std::uint32_t /*flags*/) override {
    WEFT_MODEL_ASSERT(made.get());
  }
  Shared<bool> made = true;
};

// Dispatch reads the target before any lock of the target's can order anything.
struct NewTarget {
  static constexpr int kThreads = 2;

  void thread(int index) {
    if (index == 1) return kernel.poll_once();
    kernel.open(1);
    kernel.arrive();
    kernel.watch(kFd, target.emplace().key(0));
  }

  Kernel kernel;
  std::optional<FreshTarget> target;
};
WEFT_MODEL_TEST(Poller, WatchPublishesTheTarget, NewTarget);

struct BytesThenTheEnd : Scene {
  static constexpr int kThreads = 3;

  void thread(int index) {
    if (index == 0) {
      for (int before = -1; before != received;) {
        before = received;
        WEFT_MODEL_ASSERT(read() == IoEnd::kDone);
      }
      WEFT_MODEL_ASSERT(received == 2);
    } else if (index == 1) {
      kernel.arrive();
      kernel.arrive();
      kernel.hang_up();
    } else {
      kernel.poll_to_the_end();
    }
  }
};
WEFT_MODEL_TEST(Poller, NoEdgeIsLost, BytesThenTheEnd);

// The two bytes may come with one edge.
template <Caller Who>
struct TwoReadersTwoBytes : Scene {
  static constexpr int kThreads = 3;

  void thread(int index) {
    if (index < 2) return WEFT_MODEL_ASSERT(read(Who) == IoEnd::kDone);
    kernel.arrive();
    if (model::choose(2) == 0) kernel.poll_once();
    kernel.arrive();
    kernel.poll_to_the_end();
  }
};
using TwoGoroutines = TwoReadersTwoBytes<Caller::kGoroutine>;
using TwoThreads = TwoReadersTwoBytes<Caller::kThread>;
WEFT_MODEL_TEST(Poller, OneEdgeServesEveryGoroutineThatItHasDataFor, TwoGoroutines);
WEFT_MODEL_TEST(Poller, EachThreadInTurnSleepsOnTheDescriptor, TwoThreads);

// The first reader's time runs out at any moment, perhaps just after the event has chosen it.
template <Caller Who>
struct ChosenReaderGivesUp : Scene {
  static constexpr int kThreads = 3;
  const TimePoint deadline = model::now() + 1ms;

  void thread(int index) {
    if (index == 0) {
      if (read(Who, 1, {deadline}) == IoEnd::kDone) kernel.arrive();
    } else if (index == 1) {
      WEFT_MODEL_ASSERT(read(Who) == IoEnd::kDone);
    } else {
      kernel.arrive();
      kernel.poll_once();
      model::advance_clock(1ms);
      kernel.poll_to_the_end();
    }
  }
};
using GoroutineGivesUp = ChosenReaderGivesUp<Caller::kGoroutine>;
using ThreadGivesUp = ChosenReaderGivesUp<Caller::kThread>;
WEFT_MODEL_TEST(Poller, GoroutineThatGivesUpPassesItsEventOn, GoroutineGivesUp,
                {.timeouts = false});
WEFT_MODEL_TEST(Poller, ThreadThatGivesUpPassesItsPlaceOn, ThreadGivesUp, {.timeouts = false});

// Whoever closes gives the number to another file at once.
template <Caller Who>
struct ReadinessDeadlineAndClose : Scene {
  static constexpr int kThreads = 4;
  const TimePoint deadline = model::now() + 1ms;

  void thread(int index) {
    if (index == 0) {
      const IoEnd end = read(Who);
      WEFT_MODEL_ASSERT((end == IoEnd::kDone) == (received == 1));
      WEFT_MODEL_ASSERT(end != IoEnd::kTimedOut || model::now() >= deadline);
    } else if (index == 1) {
      kernel.arrive();
      kernel.poll_once();
    } else if (index == 2) {
      state.set_deadline(Direction::kRead, deadline);
    } else {
      WEFT_MODEL_ASSERT(close());
      kernel.open(2);
    }
  }
};
using GoroutineRace = ReadinessDeadlineAndClose<Caller::kGoroutine>;
using ThreadRace = ReadinessDeadlineAndClose<Caller::kThread>;
WEFT_MODEL_TEST(Poller, GoroutineHasOneOutcomeAndNeverReadsAReusedNumber, GoroutineRace);
WEFT_MODEL_TEST(Poller, ThreadHasOneOutcomeAndNeverReadsAReusedNumber, ThreadRace);

// Only the last of the deadlines can end the call.
template <Caller Who>
struct DeadlineMoves : Scene {
  static constexpr int kThreads = 2;
  const TimePoint start = model::now();
  DeadlineMoves() { state.set_deadline(Direction::kRead, start + 1ms); }

  void thread(int index) {
    if (index == 0) {
      WEFT_MODEL_ASSERT(read(Who) == IoEnd::kTimedOut);
      WEFT_MODEL_ASSERT(model::now() >= start + 2ms);
      return;
    }
    state.set_deadline(Direction::kRead, kNever);
    model::advance_clock(1ms);
    state.set_deadline(Direction::kRead, start + 2ms);
    model::advance_clock(1ms);
  }
};
using GoroutineDeadline = DeadlineMoves<Caller::kGoroutine>;
using ThreadDeadline = DeadlineMoves<Caller::kThread>;
WEFT_MODEL_TEST(Poller, WaitingGoroutineFollowsItsDeadline, GoroutineDeadline, {.timeouts = false});
WEFT_MODEL_TEST(Poller, WaitingThreadFollowsItsDeadline, ThreadDeadline, {.timeouts = false});

struct StopAndTwoCloses : Scene {
  static constexpr int kThreads = 4;
  model::StandInStop stop;
  int closers = 0;

  void thread(int index) {
    if (index == 0) {
      WEFT_MODEL_ASSERT(read(Caller::kGoroutine, 1, {kNever, &stop.token()}) != IoEnd::kDone);
    } else if (index == 1) {
      WEFT_MODEL_ASSERT(read() == IoEnd::kClosed);
    } else {
      if (index == 2) stop.request();
      if (close()) ++closers;
    }
  }
  void check() const {
    Scene::check();
    WEFT_MODEL_ASSERT(closers == 1);
  }
};
WEFT_MODEL_TEST(Poller, CloseEndsEveryWaiterAndOneCloserGetsTheDescriptor, StopAndTwoCloses);

// Two calls wait in one line, for a descriptor that never becomes ready.
template <Caller Who>
struct CloseOnALine : Scene {
  static constexpr int kThreads = 3;
  const Direction direction = model::choose(2) == 0 ? Direction::kRead : Direction::kWrite;

  void thread(int index) {
    if (index == 0) return WEFT_MODEL_ASSERT(close());
    std::optional<StandInGoroutine> goroutine;
    if (Who == Caller::kGoroutine) goroutine.emplace();
    const auto blocked = [](int /*fd*/) { return Progress::kBlocked; };
    const IoResult result = state.perform({direction, goroutine ? &kernel : nullptr}, blocked);
    WEFT_MODEL_ASSERT(result.end == IoEnd::kClosed);
  }
};
constexpr model::Bounds kLine = {.executions = 2'000, .random_executions = 500};
WEFT_MODEL_TEST(Poller, CloseEndsEveryGoroutineInEitherLine, CloseOnALine<Caller::kGoroutine>,
                kLine);
WEFT_MODEL_TEST(Poller, CloseEndsEveryThreadInEitherLine, CloseOnALine<Caller::kThread>, kLine);

// One thing makes the socket ready, at any moment, and two selects must both see it.
struct Selects : Scene {
  static constexpr int kThreads = 3;
  const int news = model::choose(3);

  void thread(int index) {
    if (index < 2) return select();
    if (news == 0) close();
    if (news == 1) state.set_deadline(Direction::kRead, model::now());
    if (news != 2) return;
    kernel.arrive();
    kernel.poll_to_the_end();
  }
};
WEFT_MODEL_TEST(Poller, EverySelectSeesACloseADeadlineOrAByte, Selects);

// The select stands before the reader and takes nothing, so the event must reach both.
struct SelectBesideAReader : Scene {
  static constexpr int kThreads = 3;

  void thread(int index) {
    if (index == 0) return select();
    if (index == 1) {
      WEFT_MODEL_ASSERT(read() == IoEnd::kDone);
      return WEFT_MODEL_ASSERT(close());
    }
    kernel.arrive();
    kernel.poll_to_the_end();
  }
};
WEFT_MODEL_TEST(Poller, ASelectTakesNoEventFromAReader, SelectBesideAReader, kLine);

// The reader's event comes second in its batch.
struct FullBatch : Scene {
  static constexpr int kThreads = 2;
  FreshTarget other;

  void thread(int index) {
    if (index == 0) return WEFT_MODEL_ASSERT(read() == IoEnd::kDone);
    EventBatch batch;
    batch.entries[batch.size++] = {other.key(0), kReadable};
    kernel.arrive();
    kernel.collect(batch, Kernel::kNow);
    kernel.deliver(batch);
    kernel.poll_to_the_end();
  }
};
WEFT_MODEL_TEST(Poller, EveryEventOfABatchIsDelivered, FullBatch, kLine);

// The old file's event has been collected, and is delivered while its state serves a new file.
struct LateEvent : Scene {
  static constexpr int kThreads = 2;
  EventBatch late;
  int attempts = 0;

  void thread(int index) {
    if (index == 1) {
      collected.wait();
      kernel.deliver(late);
      model::wait_until_quiet();
      WEFT_MODEL_ASSERT(attempts == 1 && close());
      return;
    }
    WEFT_MODEL_ASSERT(read(Caller::kGoroutine, 1, {model::now() + 1ms}) == IoEnd::kTimedOut);
    kernel.arrive();
    kernel.collect(late, Kernel::kNow);
    WEFT_MODEL_ASSERT(late.size == 1);
    collected.post();
    close();
    open(2);
    const StandInGoroutine goroutine;
    const IoResult result = state.perform({Direction::kRead, &kernel}, [&](int /*fd*/) {
      ++attempts;
      return kernel.read(2, received);
    });
    WEFT_MODEL_ASSERT(result.end == IoEnd::kClosed);
  }

  Event collected;
};
WEFT_MODEL_TEST(Poller, AnotherSocketsEventWakesNobody, LateEvent);

}  // namespace
}  // namespace weft::internal
