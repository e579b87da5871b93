// Options::dump_on_sigquit. The handler only posts an Event. A thread prints the dump and then
// raises the signal again, for whatever would have had it without weft.
//
// A dump covers the process, so the runtimes that ask for it share one handler and one thread.

#ifndef WEFT_RUNTIME_DEBUG_DUMP_SIGNAL_H_
#define WEFT_RUNTIME_DEBUG_DUMP_SIGNAL_H_

namespace weft::internal {

// SIGQUIT prints a dump while at least one of these lives.
class DumpOnSigquit {
 public:
  DumpOnSigquit();  // Throws std::system_error if it gets no thread.
  ~DumpOnSigquit();
  DumpOnSigquit(const DumpOnSigquit&) = delete;
  DumpOnSigquit& operator=(const DumpOnSigquit&) = delete;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_DEBUG_DUMP_SIGNAL_H_
