#include "weft/base/fatal.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "weft/base/errno_keeper.h"
#include "weft/base/simulator.h"

namespace weft::internal {
namespace {

void (*die_handler)() = nullptr;

}  // namespace

void Message::append(std::string_view text) {
  const std::size_t room = text_.size() - 1 - size_;  // One byte is kept for the newline.
  size_ += text.copy(text_.data() + size_, room);
}

void Message::print() {
  const ErrnoKeeper keeper;
  Simulator* const simulator = Simulator::current();
  if (simulator != nullptr && simulator->keep_last_words({text_.data(), size_})) return;
  text_[size_] = '\n';
  while (write(STDERR_FILENO, text_.data(), size_ + 1) < 0 && errno == EINTR) {
  }
}

void die() {
  if (die_handler != nullptr) die_handler();
  simulate<&Simulator::die>();
  std::abort();
}

void set_die_handler(void (*handler)()) { die_handler = handler; }

}  // namespace weft::internal
