// One client of the key-value server, in Redis's protocol, RESP2. Whatever ends the connection is
// thrown, as StatusOr::value() throws it, and run() catches it.

#ifndef WEFT_EXAMPLES_KV_SERVER_SESSION_H_
#define WEFT_EXAMPLES_KV_SERVER_SESSION_H_

#include <charconv>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "weft/examples/kv_server/store.h"

namespace kv_example {

class Session {
 public:
  // A request's arguments may have `limit` bytes together. From `closing` on it takes no more
  // input, and from `cut_off` on it sends no more answers.
  Session(Store& store, const weft::net::Conn& conn, std::size_t limit,
          const std::stop_token& closing, const std::stop_token& cut_off)
      : store_(store), conn_(conn), limit_(limit), closing_(closing), cut_off_(cut_off) {}

  void run() {
    try {
      const absl::Cleanup leave = [&] { store_.leave(inbox_); };
      while (true) {
        read_request();
        if (!args_.empty()) execute();
        if (out_.size() > 64 << 10) flush();
      }
    } catch (const absl::BadStatusOrAccess& end) {
      const absl::Status& why = end.status();
      if (absl::IsResourceExhausted(why)) error("Protocol error: the request is too large");
      if (absl::IsInvalidArgument(why)) error("Protocol error: the request is malformed");
    }
    // To close with input unread would reset the connection, and might cost the client our answers.
    if (!conn_.write(out_, cut_off_).ok() || !conn_.close_write().ok()) return;
    const weft::Timeout linger(std::chrono::milliseconds(200), cut_off_);
    weft::net::Reader rest(conn_);
    while (!rest.read_some(linger.token()).value_or("").empty()) continue;
  }

  // For the reader. Answers go out only when it has to ask, so a pipeline's take one write. So do
  // all the messages that have gathered for a subscriber.
  absl::StatusOr<std::size_t> read(std::span<char> buffer, const std::stop_token& /*stop*/) {
    flush();
    for (bool listening = subscribed(); listening;) {
      listening = wait(closing_) == kBell;
      std::string messages;
      std::lock_guard(store_.mutex), messages.swap(inbox_.messages);
      check(conn_.write(messages, cut_off_));
    }
    return conn_.read(buffer, closing_);
  }

 private:
  enum Event { kInput, kBell, kStop };
  static constexpr std::size_t kMostArgs = 1024;
  static constexpr double kLongestSeconds = 1e9;
  static constexpr const char* kNil = "$-1\r\n";
  static constexpr const char* kWrongType = "-WRONGTYPE the key holds another kind of value\r\n";

  static void check(const absl::Status& status) {
    if (!status.ok()) throw absl::BadStatusOrAccess(status);
  }
  static std::string bulk(const std::string& text) {
    return absl::StrCat("$", text.size(), "\r\n", text, "\r\n");
  }
  static weft::TimePoint after(double seconds) {
    return weft::TimePoint::clock::now() + weft::Duration(static_cast<std::int64_t>(seconds * 1e9));
  }

  void reply(const auto&... parts) { absl::StrAppend(&out_, parts...); }
  void error(const char* text) { reply("-ERR ", text, "\r\n"); }
  void flush() {
    const absl::Status status = out_.empty() ? absl::OkStatus() : conn_.write(out_, cut_off_);
    out_.clear();
    check(status);
  }
  bool subscribed() const { return !inbox_.channels.empty(); }

  Event wait(const std::stop_token& stop) {
    return weft::select(weft::net::on_readable(conn_, [] { return kInput; }),
                        weft::on_recv(inbox_.bell, [](auto) { return kBell; }),
                        weft::on_stop(stop, [] { return kStop; }));
  }

  // A line such as "*3" or "$5".
  std::size_t read_size(char mark, std::size_t most) {
    const std::string_view line = reader_.read_until('\n', 32).value();
    std::size_t size = 0;
    const auto [rest, fault] = std::from_chars(line.begin() + 1, line.end(), size);
    if (line[0] != mark || fault != std::errc() || std::string_view(rest, line.end()) != "\r\n")
      check(absl::InvalidArgumentError(""));
    if (size > most) check(absl::ResourceExhaustedError(""));
    return size;
  }

  void read_request() {
    if (reader_.peek(1).value() != "*") {  // As typed by hand.
      const std::string line(reader_.read_until('\n', limit_).value());
      args_ = absl::StrSplit(line, absl::ByAnyChar(" \r\n"), absl::SkipEmpty());
      return;
    }
    args_.resize(read_size('*', kMostArgs));
    std::size_t room = limit_;
    for (std::string& arg : args_) {
      const std::string_view line = reader_.read_exactly(read_size('$', room) + 2).value();
      if (!line.ends_with("\r\n")) check(absl::InvalidArgumentError(""));
      arg = line.substr(0, line.size() - 2);
      room -= arg.size();
    }
  }
  std::span<std::string> args_from(std::size_t i) { return std::span(args_).subspan(i); }

  void execute() {
    absl::AsciiStrToUpper(&args_[0]);
    const auto is = [&](std::string_view name, std::size_t least, std::size_t most = kMostArgs) {
      return args_[0] == name && args_.size() > least && args_.size() <= most + 1;
    };
    std::unique_lock guard(store_.mutex);
    if (is("SUBSCRIBE", 1)) return subscribe();
    if (is("PING", 0, 1)) return ping();
    if (subscribed()) return error("a subscriber may only SUBSCRIBE and PING");
    if (is("GET", 1, 1)) return get(store_.find(args_[1]));
    if (is("SET", 2, 2) || is("SET", 4, 4)) return set();
    if (is("DEL", 1)) return del();
    if (is("LPUSH", 2) || is("RPUSH", 2)) return push(args_[1]);
    if (is("LPOP", 1, 1)) return pop(args_[1]);
    if (is("BLPOP", 2)) return blocking_pop(guard);
    if (is("PUBLISH", 2, 2)) return publish(args_[1]);
    if (is("ECHO", 1, 1)) return reply(bulk(args_[1]));
    error("unknown command, or wrong number of arguments");
  }

  void ping() {
    if (subscribed()) return reply("*2\r\n", bulk("pong"), bulk(args_.size() > 1 ? args_[1] : ""));
    reply(args_.size() > 1 ? bulk(args_[1]) : "+PONG\r\n");
  }

  void get(const Value* value) {
    if (value == nullptr || !value->items.empty()) return reply(value ? kWrongType : kNil);
    out_.append("$").append(std::to_string(value->text.size())).append("\r\n");
    out_.append(value->text).append("\r\n");  // bulk() would allocate.
  }

  void set() {
    weft::TimePoint expiry = weft::kNever;
    if (args_.size() == 5) {
      const std::string unit = absl::AsciiStrToUpper(args_[3]);
      std::int64_t count = 0;
      if ((unit != "EX" && unit != "PX") || !absl::SimpleAtoi(args_[4], &count))
        return error("syntax error");
      const double seconds = count / (unit == "EX" ? 1 : 1e3);
      if (seconds <= 0 || seconds > kLongestSeconds) return error("invalid expire time");
      expiry = after(seconds);
    }
    store_.set(args_[1], args_[2], expiry);
    out_ += "+OK\r\n";
  }

  void del() {
    std::size_t count = 0;
    for (const auto& key : args_from(1)) count += store_.find(key) ? store_.values.erase(key) : 0;
    reply(":", count, "\r\n");
  }

  void push(const std::string& key) {
    if (store_.holds_text(key)) return reply(kWrongType);
    std::list<std::string>& items = store_.values[key].items;
    const bool left = args_[0] == "LPUSH";
    for (const auto& item : args_from(2)) items.insert(left ? items.begin() : items.end(), item);
    reply(":", items.size(), "\r\n");
    store_.hand_out(key);
  }

  void pop(const std::string& key) {
    if (store_.holds_text(key)) return reply(kWrongType);
    reply(store_.find(key) ? bulk(store_.pop(key)) : kNil);
  }

  void blocking_pop(std::unique_lock<weft::Mutex>& guard) {
    double seconds = 0;
    if (!absl::SimpleAtod(args_.back(), &seconds) || !(seconds >= 0 && seconds <= kLongestSeconds))
      return error("the timeout is not a number in range");
    const std::span keys = args_from(1).first(args_.size() - 2);
    for (const std::string& key : keys) {
      if (store_.holds_text(key)) return reply(kWrongType);
      if (store_.find(key)) return reply("*2\r\n", bulk(key), bulk(store_.pop(key)));
    }
    for (const std::string& key : keys) {
      if (!inbox_.keys.contains(key)) inbox_.keys[key] = store_.blocked.emplace(key, &inbox_);
    }
    guard.unlock();
    await_item(weft::Timeout(seconds != 0 ? after(seconds) : weft::kNever, closing_).token());
    guard.lock();
    store_.unblock(inbox_);
    static_cast<void>(inbox_.bell.try_recv());  // An item may have come after the wait ended.
    const auto popped = std::exchange(inbox_.popped, {});
    reply(popped ? "*2\r\n" + bulk(popped->first) + bulk(popped->second) : "*-1\r\n");
  }

  // Only a read shows that the client has left, which it may have done just before the bell rang.
  void await_item(const std::stop_token& stop) {
    const auto read_ahead = [&] {
      const std::size_t size = reader_.buffered().size();
      check(size < limit_ ? reader_.peek(size + 1).status() : absl::ResourceExhaustedError(""));
    };
    flush();
    while (wait(stop) == kInput) read_ahead();
    for (bool more = true; more;) {
      weft::select(weft::net::on_readable(conn_, read_ahead),
                   weft::otherwise([&] { more = false; }));
    }
  }

  void subscribe() {
    auto& own = inbox_.channels;
    for (const std::string& channel : args_from(1)) {
      if (!own.contains(channel)) own[channel] = store_.subscribers.emplace(channel, &inbox_);
      reply("*3\r\n", bulk("subscribe"), bulk(channel), ":", own.size(), "\r\n");
    }
  }

  void publish(const std::string& channel) {
    store_.publish(channel, "*3\r\n" + bulk("message") + bulk(channel) + bulk(args_[2]));
    reply(":", store_.subscribers.count(channel), "\r\n");
  }

  Store& store_;
  const weft::net::Conn& conn_;
  const std::size_t limit_;
  const std::stop_token closing_, cut_off_;
  Inbox inbox_{conn_};
  weft::net::Reader reader_{*this};
  std::vector<std::string> args_;
  std::string out_;
};

}  // namespace kv_example

#endif  // WEFT_EXAMPLES_KV_SERVER_SESSION_H_
