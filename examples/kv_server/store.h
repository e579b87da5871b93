// What all clients share: keys that hold a text or a list, and who listens for what.

#ifndef WEFT_EXAMPLES_KV_SERVER_STORE_H_
#define WEFT_EXAMPLES_KV_SERVER_STORE_H_

#include <list>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>

#include "weft/weft.h"

namespace kv_example {

struct Value {
  std::string text;
  std::list<std::string> items;  // It is a list if there are any.
  weft::TimePoint expiry = weft::kNever;
  weft::Timer reaper;
};

// A client, as those who push and publish know it.
struct Inbox {
  const weft::net::Conn& conn;
  weft::Chan<bool> pushed{1};
  weft::Chan<std::shared_ptr<const std::string>> messages = nullptr;  // Once it subscribes.
};

// Make it with std::make_shared. Every use needs the mutex.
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

  void set(const std::string& key, const std::string& text, weft::TimePoint expiry) {
    Value& value = values[key] = {text, {}, expiry, {}};
    if (expiry == weft::kNever) return;
    // A timer's function may have begun by the time that it is cancelled, or the store ends.
    value.reaper = weft::Timer(expiry, [weak = weak_from_this(), key] {
      if (const auto store = weak.lock()) std::lock_guard(store->mutex), store->find(key);
    });
  }

  weft::Mutex mutex;
  std::unordered_map<std::string, Value> values;
  std::multimap<std::string, Inbox*> blocked;      // By key.
  std::multimap<std::string, Inbox*> subscribers;  // By channel.
};

}  // namespace kv_example

#endif  // WEFT_EXAMPLES_KV_SERVER_STORE_H_
