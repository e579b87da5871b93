// What all clients share: keys that hold a text or a list, and who waits for what.

#ifndef WEFT_EXAMPLES_KV_SERVER_STORE_H_
#define WEFT_EXAMPLES_KV_SERVER_STORE_H_

#include <list>
#include <map>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "weft/weft.h"

namespace kv_example {

struct Value {
  std::string text;
  std::list<std::string> items;  // It is a list if there are any.
  weft::TimePoint expiry = weft::kNever;
  weft::Timer reaper;
};

// Others leave things here, under the store's mutex, and ring. Only its owner writes to `conn`.
struct Inbox {
  using Waiters = std::multimap<std::string, Inbox*>;  // For each name, the oldest first.

  const weft::net::Conn& conn;
  const weft::Chan<bool> bell{1};
  std::optional<std::pair<std::string, std::string>> popped = {};  // A key and an item.
  std::string messages = {};
  std::map<std::string, Waiters::iterator> keys = {}, channels = {};  // Its places in the store.
};

// Make it with std::make_shared. Every use but leave() needs the mutex.
struct Store : std::enable_shared_from_this<Store> {
  // Null if there is none, or its time is up.
  Value* find(const std::string& key) {
    const auto found = values.find(key);
    if (found == values.end()) return nullptr;
    const weft::TimePoint expiry = found->second.expiry;
    if (expiry == weft::kNever || weft::TimePoint::clock::now() < expiry) return &found->second;
    values.erase(found);
    return nullptr;
  }
  bool holds_text(const std::string& key) { return find(key) && values[key].items.empty(); }

  void set(const std::string& key, const std::string& text, weft::TimePoint expiry) {
    Value& value = values[key];
    value = {std::move(value.text), {}, expiry, {}};
    value.text.assign(text).shrink_to_fit();  // One of the same size allocates nothing.
    if (expiry == weft::kNever) return;
    // A timer's function may have begun by the time that it is cancelled, or the store ends.
    value.reaper = weft::Timer(expiry, [weak = weak_from_this(), key] {
      if (const auto store = weak.lock()) std::lock_guard(store->mutex), store->find(key);
    });
  }

  // The key must hold a list.
  std::string pop(const std::string& key) {
    std::list<std::string>& items = values[key].items;
    std::string item = std::move(items.front());
    items.pop_front();
    if (items.empty()) values.erase(key);
    return item;
  }

  // Follows each push, before the mutex is let go, so that nobody can overtake a waiter.
  void hand_out(const std::string& key) {
    while (blocked.contains(key) && values.contains(key)) {
      Inbox& oldest = *blocked.lower_bound(key)->second;
      oldest.popped.emplace(key, pop(key));
      unblock(oldest);
      static_cast<void>(oldest.bell.try_send(true));
    }
  }
  void unblock(Inbox& inbox) {
    for (const auto& [key, place] : std::exchange(inbox.keys, {})) blocked.erase(place);
  }

  // A subscriber that has fallen too far behind is dropped, and holds nobody up.
  void publish(const std::string& channel, const std::string& message) {
    for (auto [each, end] = subscribers.equal_range(channel); each != end; ++each) {
      Inbox& inbox = *each->second;
      if (inbox.messages.size() < kMostBacklogBytes) {
        inbox.messages += message;
        static_cast<void>(inbox.bell.try_send(true));
      } else {
        inbox.conn.close();
      }
    }
  }

  // An item that the client has not taken goes back, unless a SET has since replaced its list.
  void leave(Inbox& inbox) {
    const std::lock_guard guard(mutex);
    unblock(inbox);
    for (const auto& [channel, place] : inbox.channels) subscribers.erase(place);
    if (!inbox.popped || holds_text(inbox.popped->first)) return;
    values[inbox.popped->first].items.push_front(inbox.popped->second);
    hand_out(inbox.popped->first);
  }

  static constexpr std::size_t kMostBacklogBytes = 32 << 20;  // Behind the write in progress.

  weft::Mutex mutex;
  absl::flat_hash_map<std::string, Value> values;
  Inbox::Waiters blocked, subscribers;
};

}  // namespace kv_example

#endif  // WEFT_EXAMPLES_KV_SERVER_STORE_H_
