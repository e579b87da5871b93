// A simulation's hosts, and what lies between them: delays and partitions. It knows no sockets.

#ifndef WEFT_SIM_LINKS_H_
#define WEFT_SIM_LINKS_H_

#include <functional>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "weft/base/seam_types.h"
#include "weft/net/address.h"
#include "weft/sim/plan.h"
#include "weft/sim/sim.h"

namespace weft::internal::simulation {

class Run;

using Host = int;  // The first is "main".
using Action = std::function<void()>;

// One direction of a connection. What it carries arrives in order, and waits out a partition.
struct Wire {
  struct Parcel {
    TimePoint due;
    Action arrive;
  };

  Host from = 0;
  Host to = 0;
  std::list<Parcel> parcels;

  // If a partition holds it up for as long as `patience`, it calls `give_up`.
  Duration patience{};
  Action give_up;
  std::optional<TimePoint> stalled_since;
};

// The address without its port, as text.
std::string ip_of(const SocketAddress& address);
bool is_wildcard(const SocketAddress& address);
bool is_loopback(const SocketAddress& address);
SocketAddress loopback(int family);
SocketAddress as_destination(const SocketAddress& address);  // A wildcard stands for loopback.

class Links {
 public:
  Links(Run& run, const sim::NetworkOptions& options);

  // Hosts are 10.0.0.1, 10.0.0.2 and so on. These two throw std::invalid_argument for a name that
  // could not be dialled, and for one that no host has.
  Host add_host(std::string_view name);
  Host find_host(std::string_view name) const;

  std::optional<Host> host_named(std::string_view name) const;
  static SocketAddress address_of(Host host);

  // Who has the address, as `asker` sees it.
  std::optional<Host> host_at(const SocketAddress& address, Host asker) const;

  // An address that no host has becomes this one's. Returns whether it is.
  bool claim(const SocketAddress& address, Host host);

  bool is_cut(Host one, Host other) const;
  void cut_until(Host one, Host other, TimePoint end);

  // For the running goroutine, which is about to send: may begin a partition, and returns the
  // delay.
  Duration draw_passage(Host from, Host to);

  // With no delay and nothing in the way, it arrives before this returns.
  void send(Wire& wire, Duration delay, Action arrive);

  // Actions that are due together run in the order of these calls.
  void at(TimePoint time, Action action) { agenda_.emplace(time, std::move(action)); }
  TimePoint next_event() const { return agenda_.empty() ? kNever : agenda_.begin()->first; }
  void run_due();

  // The running goroutine's next draw: zero, or with `probability` a time up to `longest`.
  Duration draw_time(Decision kind, double probability, Duration longest);

 private:
  void pump(Wire& wire);
  void stall(Wire& wire);

  Run& run_;
  const sim::NetworkOptions options_;
  std::vector<std::string> names_;
  std::map<std::string, Host> owners_;  // By ip_of().
  std::map<std::pair<Host, Host>, TimePoint> cut_until_;
  std::vector<Wire*> stalled_;
  std::multimap<TimePoint, Action> agenda_;
};

}  // namespace weft::internal::simulation

#endif  // WEFT_SIM_LINKS_H_
