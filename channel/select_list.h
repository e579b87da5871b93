// A select whose cases are known only at run time.
//
//   weft::SelectList<> inputs;
//   for (const auto& chan : chans) inputs.add(weft::on_recv(chan, handle));
//   weft::select(inputs);
//
// The list owns its cases' channels, tokens and values to send. Adding a case allocates; selecting
// does not, and takes time in proportion to the list. One caller at a time may use a list. Its
// handlers may add and remove cases, their own included, but may not select on it.

#ifndef WEFT_CHANNEL_SELECT_LIST_H_
#define WEFT_CHANNEL_SELECT_LIST_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <type_traits>
#include <utility>
#include <vector>

#include "weft/base/waiter.h"
#include "weft/channel/select.h"  // IWYU pragma: export
#include "weft/channel/selector.h"

namespace weft {

template <typename Result = void>
class SelectList {
 public:
  // Names a case. A list never gives the same one twice.
  using Id = std::uint64_t;

  // A case stays until it is removed, but for on_send, which leaves when it fires. A second
  // `otherwise` throws std::invalid_argument.
  template <internal::SelectCase NewCase>
  Id add(NewCase added) {
    static_assert(std::is_convertible_v<internal::CaseResult<NewCase>, Result>,
                  "the handler's result must convert to the weft::SelectList's");
    static_assert(
        !std::is_reference_v<Result> || std::is_reference_v<internal::CaseResult<NewCase>>,
        "a weft::SelectList of references needs handlers that return references");
    static_assert(!internal::MayDangle<Result, internal::CaseResult<NewCase>>,
                  "a weft::SelectList may return a view of a handler's result, which dies with it: "
                  "have the handler return the list's type");
    if (NewCase::kIsDefault && default_index() != internal::kNoCase) {
      throw std::invalid_argument("weft::SelectList: at most one otherwise");
    }
    make_room();
    auto entry = std::make_unique<EntryOf<NewCase>>(next_id_, std::move(added));
    entry->held.own_arguments();
    cases_.push_back(&entry->held);
    entries_.push_back(std::move(entry));
    return next_id_++;
  }

  // Returns whether the case was still there.
  bool remove(Id id) {
    const auto found = std::find_if(entries_.begin(), entries_.end(),
                                    [&](const auto& entry) { return entry->id == id; });
    if (found == entries_.end()) return false;
    erase(static_cast<std::size_t>(found - entries_.begin()));
    return true;
  }

  void clear() {
    while (!empty()) erase(size() - 1);
  }

  // The case whose handler is running, so that it can remove itself. Elsewhere: std::logic_error.
  Id current() const {
    if (running_ == nullptr) throw std::logic_error("weft::SelectList: no handler is running");
    return running_->id;
  }

  std::size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }

 private:
  template <typename R>
  friend R select(SelectList<R>& list);

  struct Entry {
    Entry(Id its_id, bool by_default, bool once)
        : id(its_id), is_default(by_default), fires_once(once) {}
    virtual ~Entry() = default;
    virtual Result run(internal::Transfer transfer) = 0;

    const Id id;
    const bool is_default;
    const bool fires_once;
  };

  template <typename Held>
  struct EntryOf final : Entry {
    EntryOf(Id its_id, Held&& added)
        : Entry(its_id, Held::kIsDefault, Held::kFiresOnce), held(std::move(added)) {}
    Result run(internal::Transfer transfer) override { return held.run(transfer); }

    Held held;
  };

  struct HandlerScope {
    ~HandlerScope() {
      list.running_ = nullptr;
      list.removed_while_running_.reset();
    }
    SelectList& list;
  };

  Result run() {
    if (running_ != nullptr) throw std::logic_error("weft::SelectList: select in its own handler");
    internal::preemption_point("select");
    const internal::Choice choice = choose();
    const HandlerScope scope{*this};
    running_ = entries_[choice.index].get();
    if (running_->fires_once) erase(choice.index);
    return running_->run(choice.transfer);
  }

  internal::Choice choose() {
    const internal::CaseIndex count = internal::find_ready(cases_, ready_.data());
    if (const auto choice = internal::try_one(cases_, {ready_.data(), count})) return choice;
    return internal::Selector(cases_, nodes_.data(), locks_.data(), ready_.data())
        .run(default_index());
  }

  internal::CaseIndex default_index() const {
    for (internal::CaseIndex i = 0; i < size(); ++i) {
      if (entries_[i]->is_default) return i;
    }
    return internal::kNoCase;
  }

  void erase(std::size_t index) {
    std::unique_ptr<Entry> entry = std::exchange(entries_[index], nullptr);
    std::swap(entries_[index], entries_.back());
    entries_.pop_back();
    cases_[index] = cases_.back();
    cases_.pop_back();
    if (entry.get() == running_) removed_while_running_ = std::move(entry);
  }

  void make_room() {
    if (size() < nodes_.size()) return;
    const std::size_t room = std::max<std::size_t>(2 * size(), 4);
    entries_.reserve(room);
    cases_.reserve(room);
    locks_.resize(room);
    ready_.resize(room);
    nodes_ = std::vector<internal::ChannelNode>(room);
  }

  std::vector<std::unique_ptr<Entry>> entries_;
  std::vector<internal::Case*> cases_;  // In step with entries_.
  Id next_id_ = 0;
  Entry* running_ = nullptr;
  std::unique_ptr<Entry> removed_while_running_;

  // Lent to the Selector.
  std::vector<internal::ChannelNode> nodes_;
  std::vector<internal::Lock*> locks_;
  std::vector<internal::CaseIndex> ready_;
};

// As select over the list's cases. An empty list is never ready.
template <typename Result>
Result select(SelectList<Result>& list) {
  return list.run();
}

}  // namespace weft

#endif  // WEFT_CHANNEL_SELECT_LIST_H_
