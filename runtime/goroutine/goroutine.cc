#include "weft/runtime/goroutine/goroutine.h"

#include "weft/sched/machine.h"

namespace weft::internal {

void Goroutine::resume() {
  readied.send();
  const TsanHidden hidden;
  change_state(State::kWaiting, State::kRunnable);
  Machine::make_runnable(*scheduler, *this);
}

void Goroutine::describe(Message& message) const {
  message.append("goroutine ");
  message.append(id.load(relaxed));
  if (const char* text = name.get()) {
    message.append(" \"");
    message.append(std::string_view(text).substr(0, 200));
    message.append("\"");
  }
  const std::source_location where = origin.load(relaxed);
  message.append(" (started at ");
  message.append(where.file_name());
  message.append(":");
  message.append(where.line());
  message.append(")");
}

}  // namespace weft::internal
