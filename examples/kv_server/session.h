// One client of the key-value server, in Redis's protocol, RESP2.

#ifndef WEFT_EXAMPLES_KV_SERVER_SESSION_H_
#define WEFT_EXAMPLES_KV_SERVER_SESSION_H_

#include <set>
#include <span>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "weft/examples/kv_server/store.h"

namespace kv_example {

class Session {
 public:
  // From `closing` on it takes no more input, and from `cut_off` on it sends no more answers.
  Session(Store& store, const weft::net::Conn& conn, std::size_t most_request_bytes,
          const std::stop_token& closing, const std::stop_token& cut_off)
      : store_(store),
        inbox_{conn},
        limit_(most_request_bytes),
        closing_(closing),
        cut_off_(cut_off) {}

  ~Session() {
    const std::lock_guard guard(store_.mutex);
    for (const std::string& channel : channels_) forget(store_.subscribers, channel);
  }

  void run() {
    absl::Status status;
    while (status.ok() && (status = read_request()).ok()) {
      if (!args_.empty()) status = execute();
      if (status.ok() && out_.size() > 64 << 10) status = flush();
    }
    if (absl::IsResourceExhausted(status))
      out_ += "-ERR Protocol error: the request is too large\r\n";
    if (absl::IsInvalidArgument(status))
      out_ += "-ERR Protocol error: the request is malformed\r\n";
    // To close with input unread would reset the connection, and might cost the client our answers.
    if (!flush().ok() || !inbox_.conn.close_write().ok()) return;
    const weft::Timeout linger(std::chrono::milliseconds(200), cut_off_);
    for (weft::net::Reader rest(inbox_.conn);
         !rest.read_some(linger.token()).value_or("").empty();) {
    }
  }

  // For the reader. Answers go out only when it has to ask, so a pipeline's take one write.
  absl::StatusOr<std::size_t> read(std::span<char> buffer, const std::stop_token& /*stop*/) {
    absl::Status status = flush();
    for (bool more = !channels_.empty(); more && status.ok(); status = flush()) {
      more = weft::select(
          weft::on_recv(inbox_.messages,
                        [&](auto&& message) { return !(out_ = *message.value()).empty(); }),
          weft::net::on_readable(inbox_.conn, [] { return false; }),
          weft::on_stop(closing_, [] { return false; }));
    }
    return status.ok() ? inbox_.conn.read(buffer, closing_) : status;
  }

 private:
  static constexpr const char* kNil = "$-1\r\n";
  static constexpr const char* kWrongType = "-WRONGTYPE the key holds another kind of value\r\n";
  static constexpr double kLongestSeconds = 1e9;

  static std::string bulk(const std::string& text) {
    return absl::StrCat("$", text.size(), "\r\n", text, "\r\n");
  }
  static std::string integer(std::size_t number) { return absl::StrCat(":", number, "\r\n"); }
  static weft::TimePoint after(double seconds) {
    return weft::TimePoint::clock::now() + weft::Duration(static_cast<std::int64_t>(seconds * 1e9));
  }

  absl::Status flush() {
    const absl::Status status = out_.empty() ? absl::OkStatus() : inbox_.conn.write(out_, cut_off_);
    out_.clear();
    return status;
  }

  // A line such as "*3" or "$5".
  absl::StatusOr<std::size_t> read_size(char mark, std::size_t most) {
    const absl::StatusOr<std::string_view> line = reader_.read_until("\r\n", 32);
    if (!line.ok()) return line.status();
    std::size_t size = 0;
    if (line->front() != mark || !absl::SimpleAtoi({line->data() + 1, line->size() - 1}, &size)) {
      return absl::InvalidArgumentError("");
    }
    return size <= most ? absl::StatusOr<std::size_t>(size) : absl::ResourceExhaustedError("");
  }

  absl::Status read_request() {
    absl::StatusOr<std::string_view> bytes = reader_.peek(1);
    if (bytes.ok() && *bytes != "*" && (bytes = reader_.read_until('\n', limit_)).ok()) {
      args_ = absl::StrSplit(std::string(*bytes), absl::ByAnyChar(" \r\n"), absl::SkipEmpty());
      return absl::OkStatus();  // As typed by hand.
    }
    const auto count = bytes.ok() ? read_size('*', 1024) : bytes.status();
    if (!count.ok()) return count.status();
    args_.resize(*count);
    std::size_t room = limit_;
    for (std::string& arg : args_) {
      const absl::StatusOr<std::size_t> size = read_size('$', room);
      if (bytes = size.ok() ? reader_.read_exactly(*size + 2) : size.status(); !bytes.ok()) break;
      if (!bytes->ends_with("\r\n")) return absl::InvalidArgumentError("");
      arg = bytes->substr(0, *size);
      room -= *size;
    }
    return bytes.status();
  }

  absl::Status execute() {
    absl::AsciiStrToUpper(&args_[0]);
    const auto is = [&](std::string_view name, std::size_t least, std::size_t most = 1024) {
      return args_[0] == name && args_.size() > least && args_.size() <= most + 1;
    };
    if (is("BLPOP", 2) && channels_.empty()) return blocking_pop();
    const std::lock_guard guard(store_.mutex);
    if (is("SUBSCRIBE", 1))
      out_ += subscribe();
    else if (!channels_.empty())
      out_ += "-ERR a subscriber may only SUBSCRIBE\r\n";
    else if (is("GET", 1, 1))
      out_ += get();
    else if (is("SET", 2, 2) || is("SET", 4, 4))
      out_ += set();
    else if (is("DEL", 1, 1))
      out_ += integer(store_.find(args_[1]) ? store_.values.erase(args_[1]) : 0);
    else if (is("LPUSH", 2) || is("RPUSH", 2))
      out_ += push();
    else if (is("LPOP", 1, 1))
      out_ += pop(args_[1]);
    else if (is("PUBLISH", 2, 2))
      out_ += publish();
    else if (is("PING", 0, 0))
      out_ += "+PONG\r\n";
    else
      out_ += "-ERR unknown command, or wrong number of arguments\r\n";
    return absl::OkStatus();
  }

  // It waits for a push, and meanwhile notices a client that leaves, which must take no item along.
  absl::Status blocking_pop() {
    double seconds = 0;
    if (!absl::SimpleAtod(args_.back(), &seconds) ||
        !(seconds >= 0 && seconds <= kLongestSeconds)) {
      out_ += "-ERR the timeout is not a number in range\r\n";
      return absl::OkStatus();
    }
    const weft::Timeout limit(seconds != 0 ? after(seconds) : weft::kNever, closing_);
    const std::span keys = std::span(args_).subspan(1, args_.size() - 2);
    for (absl::Status status; status.ok();) {
      std::unique_lock guard(store_.mutex);
      for (const std::string& key : keys) {
        if (const std::string item = pop(key); item != kNil) {
          out_ += item == kWrongType ? item : "*2\r\n" + bulk(key) + item;
          return status;
        }
      }
      if (limit.token().stop_requested()) break;
      for (const std::string& key : keys) store_.blocked.emplace(key, &inbox_);
      guard.unlock();
      if (status = flush(); status.ok()) status = await_push(limit.token());
      guard.lock();
      for (const std::string& key : keys) forget(store_.blocked, key);
      if (!status.ok()) return status;
    }
    out_ += "*-1\r\n";
    return absl::OkStatus();
  }

  absl::Status await_push(const std::stop_token& stop) {
    const auto read_ahead = [&] {
      const std::size_t size = reader_.buffered().size();
      return size < limit_ ? reader_.peek(size + 1).status() : absl::ResourceExhaustedError("");
    };
    return weft::select(weft::on_recv(inbox_.pushed, [](auto) { return absl::OkStatus(); }),
                        weft::on_stop(stop, absl::OkStatus),
                        weft::net::on_readable(inbox_.conn, read_ahead));
  }

  // The rest need the store's mutex.

  std::string get() {
    const Value* const value = store_.find(args_[1]);
    return value == nullptr ? kNil : value->items.empty() ? bulk(value->text) : kWrongType;
  }

  std::string set() {
    weft::TimePoint expiry = weft::kNever;
    if (args_.size() == 5) {
      const std::string unit = absl::AsciiStrToUpper(args_[3]);
      std::int64_t count = 0;
      if (unit != "EX" && unit != "PX") return "-ERR syntax error\r\n";
      const double seconds =
          absl::SimpleAtoi(args_[4], &count) ? count / (unit == "EX" ? 1 : 1e3) : 0;
      if (seconds <= 0 || seconds > kLongestSeconds) return "-ERR invalid expire time\r\n";
      expiry = after(seconds);
    }
    store_.set(args_[1], args_[2], expiry);
    return "+OK\r\n";
  }

  std::string push() {
    if (const Value* value = store_.find(args_[1]); value && value->items.empty())
      return kWrongType;
    std::list<std::string>& items = store_.values[args_[1]].items;
    for (const std::string& item : std::span(args_).subspan(2)) {
      items.insert(args_[0] == "LPUSH" ? items.begin() : items.end(), item);
    }
    for (auto [each, end] = store_.blocked.equal_range(args_[1]); each != end; ++each) {
      static_cast<void>(each->second->pushed.try_send(true));
    }
    return integer(items.size());
  }

  std::string pop(const std::string& key) {
    Value* const value = store_.find(key);
    if (value == nullptr || value->items.empty()) return value == nullptr ? kNil : kWrongType;
    std::string answer = bulk(value->items.front());
    value->items.pop_front();
    if (value->items.empty()) store_.values.erase(key);
    return answer;
  }

  std::string subscribe() {
    if (!inbox_.messages) inbox_.messages = decltype(inbox_.messages)(1024);
    std::string answer;
    for (const std::string& channel : std::span(args_).subspan(1)) {
      if (channels_.insert(channel).second) store_.subscribers.emplace(channel, &inbox_);
      answer += "*3\r\n" + bulk("subscribe") + bulk(channel) + integer(channels_.size());
    }
    return answer;
  }

  // A subscriber that has fallen too far behind is dropped, and holds nobody up.
  std::string publish() {
    const auto message = std::make_shared<const std::string>("*3\r\n" + bulk("message") +
                                                             bulk(args_[1]) + bulk(args_[2]));
    for (auto [each, end] = store_.subscribers.equal_range(args_[1]); each != end; ++each) {
      if (each->second->messages.try_send(message) != weft::ChanStatus::kOk)
        each->second->conn.close();
    }
    return integer(store_.subscribers.count(args_[1]));
  }

  void forget(std::multimap<std::string, Inbox*>& listeners, const std::string& name) {
    auto own = listeners.lower_bound(name);
    while (own->second != &inbox_) ++own;
    listeners.erase(own);
  }

  Store& store_;
  Inbox inbox_;
  const std::size_t limit_;
  const std::stop_token closing_;
  const std::stop_token cut_off_;
  weft::net::Reader reader_{*this};
  std::vector<std::string> args_;
  std::string out_;
  std::set<std::string> channels_;
};

}  // namespace kv_example

#endif  // WEFT_EXAMPLES_KV_SERVER_SESSION_H_
