#include "weft/net/socket.h"

#include "weft/base/simulator.h"
#include "weft/net/descriptor.h"

namespace weft::internal {

Socket& Socket::operator=(Socket&& other) noexcept {
  if (this != &other) {
    close();
    descriptor_ = std::move(other.descriptor_);
  }
  return *this;
}

std::shared_ptr<Descriptor> Socket::share() const {
  return descriptor_ != nullptr ? descriptor_ : std::make_shared<Descriptor>(-1, Kernel::current());
}

void Socket::close() const {
  if (descriptor_ == nullptr) return;
  const auto descriptor = share();
  simulation_point("socket close");
  descriptor->close();
}

void Socket::set_deadline(TimePoint deadline) const {
  const auto descriptor = share();
  simulation_point("set_deadline");
  descriptor->set_deadline(Direction::kRead, deadline);
  descriptor->set_deadline(Direction::kWrite, deadline);
}

void Socket::set_read_deadline(TimePoint deadline) const {
  const auto descriptor = share();
  simulation_point("set_read_deadline");
  descriptor->set_deadline(Direction::kRead, deadline);
}

void Socket::set_write_deadline(TimePoint deadline) const {
  const auto descriptor = share();
  simulation_point("set_write_deadline");
  descriptor->set_deadline(Direction::kWrite, deadline);
}

int Socket::native_handle() const { return share()->fd(); }

std::string Socket::local_address() const { return share()->local_address().text(); }

}  // namespace weft::internal
