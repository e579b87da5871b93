#include "weft/runtime/runtime_state.h"

#include <pthread.h>

#include <system_error>

#include "weft/base/asymmetric_fence.h"
#include "weft/base/tsan_view.h"
#include "weft/runtime/debug/deadlock.h"
#include "weft/runtime/goroutine/failures.h"

namespace weft::internal {
namespace {

bool suspend_on_signal(const siginfo_t& info) {
  if (!OsThread::sent(info)) return false;
  const TsanHidden hidden;
  if (Machine* machine = Machine::current()) machine->suspend_until_turn();
  return true;
}

}  // namespace

RuntimeState::RuntimeState(const Options& options)
    : scheduler_(options.procs, options.max_threads, options.idle_release),
      pool_(scheduler_, options.stack_limit),
      dump_on_sigquit_(options.dump_on_sigquit ? std::make_unique<DumpOnSigquit>() : nullptr),
      fault_handler_(SIGSEGV, catch_own_fault),
      preempt_handler_(options.preempt_signal, suspend_on_signal),
      factory_(pool_, options.preempt_signal) {
  enable_light_fences();
  try {
    sysmon_thread_ = std::thread([this] {
      pthread_setname_np(pthread_self(), "weft-sysmon");
      const TsanHidden hidden;
      sysmon_.run();
    });
    janitor_.emplace(pool_, options.detect_deadlock ? abort_if_deadlocked : nullptr);
    factory_.start();
  } catch (const std::system_error& error) {
    stop_threads();
    throw std::system_error(error.code(), "weft: cannot create the threads for Options::procs");
  } catch (...) {
    stop_threads();
    throw;
  }
}

void RuntimeState::stop_threads() {
  factory_.stop();
  {
    const TsanHidden hidden;
    const InsideScheduler inside;
    scheduler_.shut_down();
  }
  if (sysmon_thread_.joinable()) sysmon_thread_.join();
  janitor_.reset();
  factory_.join();
}

}  // namespace weft::internal
