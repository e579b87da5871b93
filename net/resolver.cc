#include "weft/net/resolver.h"

#include <netdb.h>

#include <cerrno>
#include <cstdint>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include "weft/base/lock.h"
#include "weft/channel/chan.h"
#include "weft/channel/select.h"
#include "weft/net/errors.h"
#include "weft/runtime/runtime.h"

namespace weft::internal {
namespace {

constexpr std::size_t kResolverStack = std::size_t{1} << 20;  // NSS modules expect a thread's.

absl::StatusCode code_of_lookup(int resolver_error) {
  if (resolver_error == EAI_AGAIN) return absl::StatusCode::kUnavailable;
  if (resolver_error == EAI_MEMORY) return absl::StatusCode::kResourceExhausted;
  return absl::StatusCode::kNotFound;
}

// Blocks the thread.
WEFT_OPAQUE Addresses ask_system(const std::string& host, int flags) {
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICSERV | flags;
  hints.ai_socktype = SOCK_STREAM;  // Any one kind, or each address comes once for every kind.
  addrinfo* first = nullptr;
  errno = 0;
  const int code = getaddrinfo(host.c_str(), "0", &hints, &first);
  // glibc calls a name unknown when it could not open the files that know it.
  if (code == EAI_SYSTEM || (code != 0 && (errno == EMFILE || errno == ENFILE))) {
    return errno_status(errno != 0 ? errno : EMFILE);
  }
  if (code != 0) return absl::Status(code_of_lookup(code), gai_strerror(code));
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(first, &freeaddrinfo);
  std::vector<SocketAddress> found;
  for (const addrinfo* info = first; info != nullptr; info = info->ai_next) {
    found.push_back(SocketAddress::from(info->ai_addr, info->ai_addrlen));
  }
  return found;
}

// Copies of a Status count their references inside Abseil, where ThreadSanitizer may not see it.
Addresses unshared(const Addresses& answer) {
  if (answer.ok()) return answer;
  return copy_of(answer.status());
}

// One call of the system's resolver. Each of its callers waits for a place too, and the first to
// get one begins it, so it depends on no caller in particular.
struct Query {
  explicit Query(std::string name) : host(std::move(name)) {}

  const std::string host;
  const Chan<bool> done;  // Closed once `answer` is final.
  Addresses answer = absl::ResourceExhaustedError("no thread or memory for the look-up");

  // Under the Resolver's lock.
  int callers = 0;
  bool begun = false;
};

class Resolver {
 public:
  Addresses look_up(const std::string& host, WaitLimit limit) {
    const std::shared_ptr<Query> query = join(host);
    Outcome outcome = wait(*query, places_, limit);
    if (outcome == Outcome::kPlace) {
      if (claim(*query)) {
        begin(query, limit);
      } else {
        free_place();
      }
      outcome = wait(*query, nullptr, limit);
    }
    if (outcome == Outcome::kAnswer) return unshared(query->answer);
    abandon(*query);
    return outcome == Outcome::kStop ? stopped_status() : timed_out_status();
  }

 private:
  enum class Outcome : std::uint8_t { kAnswer, kPlace, kDeadline, kStop };

  static Outcome wait(const Query& query, const Chan<bool>& places, WaitLimit limit) {
    const std::stop_token stop = limit.stop != nullptr ? *limit.stop : std::stop_token();
    return select(on_recv(query.done, [](std::optional<bool>) { return Outcome::kAnswer; }),
                  on_send(places, true, [] { return Outcome::kPlace; }),
                  on_deadline(limit.deadline, [] { return Outcome::kDeadline; }),
                  on_stop(stop, [] { return Outcome::kStop; }));
  }

  std::shared_ptr<Query> join(const std::string& host) {
    const auto fresh = std::make_shared<Query>(host);
    const std::lock_guard guard(lock_);
    const std::shared_ptr<Query>& query = queries_.try_emplace(host, fresh).first->second;
    ++query->callers;
    return query;
  }

  void abandon(Query& query) {
    const std::lock_guard guard(lock_);
    if (--query.callers == 0 && !query.begun) queries_.erase(query.host);
  }

  bool claim(Query& query) {
    const std::lock_guard guard(lock_);
    return !std::exchange(query.begun, true);
  }

  // The query takes the caller's place over.
  void begin(const std::shared_ptr<Query>& query, WaitLimit limit) {
    try {
      // It finishes without a P, so callers elsewhere need not wait for this runtime's turn.
      const auto ask = [this, query] {
        blocking([&] {
          query->answer = ask_system(query->host, 0);
          finish(*query);
        });
      };
      if (WaitHook::Slot::get() != nullptr) {
        go({.name = "resolver", .stack_limit = kResolverStack}, ask);
      } else if (limit.deadline == kNever && limit.stop == nullptr) {
        ask();
      } else {
        std::thread(ask).detach();
      }
    } catch (const std::exception&) {
      finish(*query);
    }
  }

  void finish(const Query& query) {
    {
      const std::lock_guard guard(lock_);
      queries_.erase(query.host);
    }
    free_place();
    query.done.close();
  }

  void free_place() { places_.recv(); }

  const Chan<bool> places_{kMostLookUps};  // Holds a value for each place that is taken.
  Lock lock_;  // A Mutex could be handed to a goroutine that has no thread to run on.
  std::map<std::string, std::shared_ptr<Query>> queries_;  // Those that run, or have a caller.
};

}  // namespace

Addresses look_up(const std::string& host, WaitLimit limit) {
  if (absl::Status status = check_limit(limit); !status.ok()) return status;
  static auto* const resolver = new Resolver;  // Never destroyed: a look-up may outlast main().
  return resolver->look_up(host, limit);
}

Addresses look_up_numeric(const std::string& host) { return ask_system(host, AI_NUMERICHOST); }

}  // namespace weft::internal
