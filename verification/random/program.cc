#include "weft/verification/random/program.h"

#include <chrono>
#include <cstddef>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include "weft/verification/random/dice.h"
#include "weft/verification/random/groups.h"
#include "weft/verification/random/verdict.h"
#include "weft/weft.h"

namespace weft::internal {
namespace {

using Clock = std::chrono::steady_clock;

// Plain data, so that a sanitizer checks each hand-over too.
struct Letter {
  std::size_t id = 0;
  std::size_t hops = 0;
  const void* sender = nullptr;
  int serial = 0;  // Counts its last sender's sends.
};
using Parcel = std::unique_ptr<Letter>;

struct Layer {
  std::size_t depth = 0;
  std::vector<Chan<Parcel>> chans;
  WaitGroup senders;
  bool closing = false;
};

// What the nodes share.
class Oracle : public Verdict {
 public:
  // Two goroutines that were both inside would lose an arrival.
  void arrive(std::size_t id, bool dawdle) {
    const std::lock_guard guard(mutex_);
    const int before = total_;
    if (dawdle) yield();
    total_ = before + 1;
    ++arrivals_[id];
  }

  void expect_each_once(std::size_t letters) {
    int total = 0;
    for (std::size_t id = 0; id < letters; ++id) {
      expect(arrivals_[id] >= 1, "a message was lost");
      expect(arrivals_[id] <= 1, "a message arrived twice");
      total += arrivals_[id];
    }
    expect(total == total_, "a mutex let two in");
  }

 private:
  Mutex mutex_;
  std::map<std::size_t, int> arrivals_;
  int total_ = 0;
};

// Counts the nodes of a binary tree, with a goroutine for each.
int count_tree(Runtime& runtime, int height) {
  if (height == 0) return 1;
  WaitGroup children;
  int left = 0;
  int right = 0;
  children.add(2);
  for (int* count : {&left, &right}) {
    runtime.go([&, count] {
      *count = count_tree(runtime, height - 1);
      children.done();
    });
  }
  children.wait();
  return left + right + 1;
}

// A source, relay or sink. Whenever it waits for input, it waits on all of its inputs, and so no
// sender is left without a receiver.
class Node {
 public:
  Node(Runtime& runtime, Oracle& oracle, Dice dice, Layer* from, Layer* to)
      : runtime_(runtime), oracle_(oracle), dice_(dice), from_(from), to_(to) {}

  void listen_to(std::size_t chan) { inputs_.push_back({from_->chans[chan], {}}); }

  void produce(std::size_t first_id, std::size_t count, Sabotage sabotage) {
    for (std::size_t id = first_id; id < first_id + count; ++id) {
      if (sabotage == Sabotage::kReorder) serial_ -= 2;
      if (sabotage != Sabotage::kDrop) send(std::make_unique<Letter>(Letter{.id = id}));
      if (sabotage == Sabotage::kDuplicate) send(std::make_unique<Letter>(Letter{.id = id}));
      distract();
    }
    to_->senders.done();
  }

  void relay() {
    while (!inputs_.empty()) {
      if (Parcel parcel = try_receive()) {
        to_ != nullptr ? send(std::move(parcel)) : oracle_.arrive(parcel->id, dice_.one_in(4));
      }
      distract();
    }
    if (to_ != nullptr) to_->senders.done();
  }

 private:
  struct Input {
    Chan<Parcel> chan;
    std::map<const void*, int> last_serial;
  };

  // Has another goroutine request a stop soon.
  std::stop_token stop_soon() {
    const std::stop_source source;
    runtime_.go([source, delay = dice_.delay()] {
      sleep_for(delay);
      source.request_stop();
    });
    return source.get_token();
  }

  void check_refusal(ChanStatus status, TimePoint deadline) {
    if (status == ChanStatus::kTimedOut) oracle_.expect_reached(deadline);
  }

  void send(Parcel parcel) {
    parcel->sender = this;
    parcel->serial = ++serial_;
    ++parcel->hops;
    std::optional<PinThread> pin;
    if (dice_.one_in(40)) pin.emplace();
    while (!try_send(parcel)) oracle_.expect(parcel != nullptr, "an unsent value was taken");
  }

  // NOLINTBEGIN(bugprone-use-after-move): only a send that succeeds moves the parcel.
  bool try_send(Parcel& parcel) {
    const Chan<Parcel>& a = to_->chans[dice_.below(to_->chans.size())];
    const Chan<Parcel>& b = to_->chans[dice_.below(to_->chans.size())];
    oracle_.expect(a.size() <= a.capacity(), "a channel held more than its capacity");
    const TimePoint deadline = Clock::now() + dice_.delay();
    const auto sent = [] { return true; };
    ChanStatus status = ChanStatus::kOk;
    switch (dice_.below(8)) {
      case 0:
        status = a.try_send(std::move(parcel));
        break;
      case 1:
        status = a.send_until(std::move(parcel), deadline);
        break;
      case 2:
        status = a.send(std::move(parcel), stop_soon());
        break;
      case 3:
        return select(on_send(a, std::move(parcel), sent), otherwise([] { return false; }));
      case 4:
      case 5:
        return select(on_send(a, std::move(parcel), sent), on_send(b, std::move(parcel), sent),
                      on_deadline(deadline, [&] {
                        oracle_.expect_reached(deadline);
                        return false;
                      }));
      default:
        a.send(std::move(parcel));
    }
    oracle_.expect(status != ChanStatus::kClosed, "an open channel refused a send as closed");
    check_refusal(status, deadline);
    return status == ChanStatus::kOk;
  }
  // NOLINTEND(bugprone-use-after-move)

  // Null if nothing came this time.
  Parcel try_receive() {
    const TimePoint deadline = Clock::now() + dice_.delay();
    if (inputs_.size() > 1 || dice_.one_in(4)) return select_input(deadline);
    const Chan<Parcel>& chan = inputs_.front().chan;
    const std::size_t form = dice_.below(6);
    if (form > 2) return accept(0, chan.recv());
    Received<Parcel> received = form == 0   ? chan.try_recv()
                                : form == 1 ? chan.recv_until(deadline)
                                            : chan.recv(stop_soon());
    check_refusal(received.status, deadline);
    if (!received && received.status != ChanStatus::kClosed) return nullptr;
    return accept(0, std::move(received.value));
  }

  Parcel select_input(TimePoint deadline) {
    SelectList<Parcel> cases;
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
      cases.add(on_recv(inputs_[index].chan, [this, index](std::optional<Parcel> value) {
        return accept(index, std::move(value));
      }));
    }
    const auto nothing = [] { return Parcel(); };
    if (dice_.one_in(8)) cases.add(otherwise(nothing));
    if (dice_.one_in(8)) cases.add(on_stop(stop_soon(), nothing));
    if (dice_.one_in(3)) {
      cases.add(on_deadline(deadline, [this, deadline] {
        oracle_.expect_reached(deadline);
        return Parcel();
      }));
    }
    return select(cases);
  }

  Parcel accept(std::size_t index, std::optional<Parcel> value) {
    Input& input = inputs_[index];
    if (!value) {
      oracle_.expect(from_->closing, "an open channel was reported as closed");
      oracle_.expect(input.chan.size() == 0, "a channel ended before it was drained");
      inputs_.erase(inputs_.begin() + static_cast<std::ptrdiff_t>(index));
      return nullptr;
    }
    oracle_.expect(*value != nullptr, "a value arrived moved from");
    if (*value == nullptr) return nullptr;
    const Letter& letter = **value;
    oracle_.expect(letter.hops == from_->depth + 1, "a message went to the wrong channel");
    const auto [last, first] = input.last_serial.try_emplace(letter.sender, letter.serial);
    oracle_.expect(first || std::exchange(last->second, letter.serial) < letter.serial,
                   "one sender's messages arrived out of order");
    return *std::move(value);
  }

  void distract() {
    const Duration delay = dice_.delay();
    const TimePoint deadline = Clock::now() + delay;
    const auto stall = [delay] { std::this_thread::sleep_for(delay); };
    switch (dice_.below(32)) {
      case 0:
      case 1:
        yield();
        break;
      case 2:
        sleep_until(deadline);
        oracle_.expect_reached(deadline);
        break;
      case 3:
        blocking(stall);
        break;
      case 4:
        stall();  // Undeclared.
        break;
      case 5:
        blocking([deadline] { sleep_until(deadline); });
        break;
      case 6:
        oracle_.expect(count_tree(runtime_, 2) == 7, "a wait group opened early");
        break;
      case 7:
        loop_until(dice_.one_in(40) ? deadline + kLongerThanASlice : deadline);
        break;
      case 8:
        run_random_group(runtime_, oracle_, dice_);
        break;
      default:
        break;
    }
  }

  static void loop_until(TimePoint deadline) {
    while (Clock::now() < deadline) {
    }
  }

  static constexpr Duration kLongerThanASlice = std::chrono::milliseconds(25);

  Runtime& runtime_;
  Oracle& oracle_;
  Dice dice_;
  Layer* from_;
  Layer* to_;
  std::vector<Input> inputs_;
  int serial_ = 0;
};

class Program {
 public:
  Program(std::uint64_t seed, int procs) : dice_(seed) {
    Options options{.procs = procs};
    // Then threads retire and stacks are trimmed while the program runs.
    if (dice_.one_in(2)) options.idle_release = std::chrono::milliseconds(1);
    if (dice_.one_in(4)) options.preempt_signal = 0;
    runtime_.emplace(options);
  }

  std::string run(Sabotage sabotage) {
    add_layers();
    const std::size_t letters = start_sources(sabotage);
    for (Layer& layer : layers_) start_receivers(layer);
    for (Layer& layer : layers_) start([&layer] { close_when_done(layer); });
    running_.wait();  // The nodes use the runtime to their end.
    threads_.clear();
    runtime_.reset();
    oracle_.expect_each_once(letters);
    return oracle_.violation();
  }

 private:
  void add_layers() {
    for (std::size_t left = 1 + dice_.below(4); left > 0; --left) {
      Layer& layer = layers_.emplace_back();
      layer.depth = layers_.size() - 1;
      for (std::size_t chans = 1 + dice_.below(3); chans > 0; --chans) {
        layer.chans.emplace_back(dice_.one_in(2) ? 0 : 1 + dice_.below(8));
      }
    }
  }

  Node& add_node(Layer* from, Layer* to) {
    if (to != nullptr) to->senders.add(1);
    return nodes_.emplace_back(*runtime_, oracle_, dice_.split(), from, to);
  }

  // Returns how many messages they send.
  std::size_t start_sources(Sabotage sabotage) {
    std::size_t letters = 0;
    for (std::size_t left = 1 + dice_.below(5); left > 0; --left) {
      const std::size_t count = 20 + dice_.below(20);
      start([&node = add_node(nullptr, &layers_.front()), letters, count,
             fault = std::exchange(sabotage, Sabotage::kNone)] {
        node.produce(letters, count, fault);
      });
      letters += count;
    }
    return letters;
  }

  void start_receivers(Layer& from) {
    Layer* to = &from == &layers_.back() ? nullptr : &layers_[from.depth + 1];
    const std::size_t chans = from.chans.size();
    const std::size_t receivers = chans + dice_.below(3);
    for (std::size_t index = 0; index < receivers; ++index) {
      Node& node = add_node(&from, to);
      node.listen_to(index % chans);
      while (dice_.one_in(3)) node.listen_to(dice_.below(chans));
      start([&node] { node.relay(); });
    }
  }

  static void close_when_done(Layer& layer) {
    if (!layer.senders.wait_for(std::chrono::milliseconds(2))) layer.senders.wait();
    layer.closing = true;
    for (const Chan<Parcel>& chan : layer.chans) chan.close();
  }

  void start(std::function<void()> work) {
    running_.add(1);
    auto body = [this, work = std::move(work)] {
      work();
      running_.done();
    };
    if (dice_.one_in(8)) {
      threads_.emplace_back(std::move(body));
    } else {
      runtime_->go(std::move(body));
    }
  }

  Dice dice_;
  Oracle oracle_;
  std::deque<Layer> layers_;
  std::deque<Node> nodes_;
  WaitGroup running_;
  std::optional<Runtime> runtime_;
  std::vector<std::jthread> threads_;
};

}  // namespace

std::string run_random_program(std::uint64_t seed, int procs, Sabotage sabotage) {
  return Program(seed, procs).run(sabotage);
}

}  // namespace weft::internal
