// Twelve kinds of concurrency bug, each a small program with its repair. The kinds are from:
//
//   [Tu]   Tu, Liu, Song and Zhang, "Understanding Real-World Concurrency Bugs in Go", ASPLOS 2019
//   [Lu]   Lu, Park, Seo and Zhou, "Learning from Mistakes", ASPLOS 2008
//   [Le]   Leesatapornwongsa, Lukman, Lu and Gunawi, "TaxDC", ASPLOS 2016
//
// They are ordinary weft code, and run as well under weft::run as in the simulator.

#ifndef WEFT_EXAMPLES_SIMULATION_BUGS_H_
#define WEFT_EXAMPLES_SIMULATION_BUGS_H_

#include <array>
#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <stdexcept>
#include <string>

#include "weft/weft.h"

namespace bugs_example {

inline constexpr std::chrono::milliseconds kMoment(1);

inline void require(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(what);
}

template <typename... Functions>
void side_by_side(Functions... functions) {
  weft::TaskGroup group;
  (group.go(functions), ...);
  group.wait();
}

// [Lu, Tu] Two transfers lock the same accounts in opposite orders.
inline void lock_order(bool repaired) {
  std::array<weft::Mutex, 2> accounts;
  const auto transfer = [&](std::size_t from, std::size_t to) {
    if (repaired && from > to) std::swap(from, to);
    const std::lock_guard first(accounts.at(from));
    const std::lock_guard second(accounts.at(to));
  };
  side_by_side([&] { transfer(0, 1); }, [&] { transfer(1, 0); });
}

// [Tu] A reader locks again, behind a writer that waits for it.
inline void reader_locks_twice(bool repaired) {
  weft::SharedMutex table;
  const auto look_up = [&] {
    const std::shared_lock outer(table);
    if (!repaired) const std::shared_lock inner(table);
  };
  side_by_side(look_up, [&] { const std::lock_guard update(table); });
}

// [Tu] A sender holds the lock that its receiver takes first.
inline void send_under_a_lock(bool repaired) {
  weft::Mutex state;
  const weft::Chan<int> events;
  const auto notify = [&] {
    std::unique_lock guard(state);
    if (repaired) guard.unlock();
    events.send(1);
  };
  const auto listen = [&] {
    state.lock();
    state.unlock();
    events.recv();
  };
  side_by_side(notify, listen);
}

// [Tu] The caller's time runs out, and nobody takes the answer.
inline void sender_left_behind(bool repaired) {
  const weft::Chan<int> answer(repaired ? 1 : 0);
  weft::go([answer] {
    weft::sleep_for(kMoment);
    answer.send(42);
  });
  static_cast<void>(answer.recv_for(kMoment));
}

// [Tu] The flag is set, and the notification sent, between the waiter's look and its wait.
inline void lost_wake_up(bool repaired) {
  weft::Mutex mutex;
  weft::CondVar changed;
  std::atomic<bool> done = false;
  const auto wait = [&] {
    std::unique_lock guard(mutex);
    changed.wait(guard, [&] { return done.load(); });
  };
  const auto finish = [&] {
    std::unique_lock guard(mutex, std::defer_lock);
    if (repaired) guard.lock();
    done = true;
    changed.notify_all();
  };
  side_by_side(wait, finish);
}

// [Tu] A worker counts itself in, perhaps after the wait.
inline void add_after_wait(bool repaired) {
  std::atomic<bool> worked = false;
  weft::WaitGroup pending;
  if (repaired) pending.add();
  const weft::Future<void> worker = weft::async([&] {
    if (!repaired) pending.add();
    worked = true;
    pending.done();
  });
  weft::yield();
  pending.wait();
  require(worked, "the wait ended before the work");
}

// [Tu] Each of two sees that the channel is open, and closes it.
inline void closed_twice(bool repaired) {
  const weft::Chan<int> closed;
  weft::Once once;
  const auto shut_down = [&] {
    if (repaired) return once.call([&] { closed.close(); });
    if (closed.try_recv().status != weft::ChanStatus::kClosed) closed.close();
  };
  side_by_side(shut_down, shut_down);
}

// [Tu] A select takes any case that is ready, so a job may run after the stop.
inline void select_after_stop(bool repaired) {
  const weft::Chan<int> jobs(1);
  std::stop_source stop;
  std::atomic<bool> ran = false;
  const auto take = [&](std::optional<int> /*job*/) { ran = !repaired || !stop.stop_requested(); };
  const auto work = [&] {
    weft::select(weft::on_recv(jobs, take), weft::on_stop(stop.get_token(), [] {}));
  };
  side_by_side(work, [&] {
    stop.request_stop();
    jobs.send(1);
  });
  require(!ran, "a job ran after the stop");
}

// [Lu] The check and the act are each under the lock, but not together.
inline void check_then_act(bool repaired) {
  weft::Mutex mutex;
  int seats = 1;
  const auto book = [&] {
    std::unique_lock guard(mutex);
    if (seats == 0) return;
    if (!repaired) guard.unlock(), guard.lock();
    require(--seats >= 0, "a seat was sold twice");
  };
  side_by_side(book, book);
}

// [Lu] A goroutine uses what its starter has yet to store.
inline void use_before_init(bool repaired) {
  std::atomic<bool> registered = repaired;
  weft::Future<void> child = weft::async([&] { require(registered, "it ran before its record"); });
  registered = true;
  child.get();
}

// [Le] The answer to a request that timed out is taken for that of the next.
inline void stale_answer(bool repaired) {
  const weft::Chan<int> answers(2);
  weft::TaskGroup server;
  for (int request = 0; request < 2; ++request) {
    server.go([&, request] {
      weft::sleep_for(kMoment);
      answers.send(request);
    });
    auto answer = answers.recv_for(kMoment);
    while (repaired && answer && *answer != request) answer = answers.recv_for(kMoment);
    require(!answer || *answer == request, "it got another request's answer");
  }
}

// A stream has no messages, but one read is taken for one.
inline void one_read_one_message(bool repaired) {
  const auto listener = weft::net::listen("127.0.0.1:0").value();
  const auto client = weft::net::dial(listener.address()).value();
  const auto server = listener.accept().value();
  require(client.write("hello\n").ok(), "the write failed");
  weft::net::Reader reader(server);
  const auto message = repaired ? reader.read_until('\n', 100) : reader.read_some();
  require(message.value() == "hello\n", "it got a part of the message");
}

struct Bug {
  const char* name;
  void (*run)(bool repaired);
  const char* symptom;  // A part of the simulator's report.
};

inline constexpr std::array kBugs = {
    Bug{"two locks in two orders", lock_order, "deadlock"},
    Bug{"a reader locks twice", reader_locks_twice, "shared mutex, to read"},
    Bug{"a send under a lock", send_under_a_lock, "channel send"},
    Bug{"a sender left behind by a timeout", sender_left_behind, "leak"},
    Bug{"a lost wake-up", lost_wake_up, "condition variable"},
    Bug{"`add` after `wait`", add_after_wait, "before the work"},
    Bug{"a channel closed twice", closed_twice, "close of a closed channel"},
    Bug{"a select that passes a stop by", select_after_stop, "after the stop"},
    Bug{"check, then act", check_then_act, "sold twice"},
    Bug{"use before initialisation", use_before_init, "before its record"},
    Bug{"a stale answer", stale_answer, "another request's answer"},
    Bug{"one read taken for one message", one_read_one_message, "a part of the message"},
};

}  // namespace bugs_example

#endif  // WEFT_EXAMPLES_SIMULATION_BUGS_H_
