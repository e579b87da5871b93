// A trace on disk: a JSON array of events, in the format of Chrome's trace viewer.
//
// Each append ends with the closing bracket and the next one overwrites it, so the file is whole
// JSON between any two. Runtimes that name the same file share it, whether they run side by side or
// one after another; only the first in the process empties it.

#ifndef WEFT_RUNTIME_DEBUG_TRACE_FILE_H_
#define WEFT_RUNTIME_DEBUG_TRACE_FILE_H_

#include <sys/stat.h>

#include <string>
#include <string_view>

#include "weft/base/clock.h"
#include "weft/base/intrusive_list.h"
#include "weft/base/lock.h"

namespace weft::internal {

// Appends `text` as the inside of a JSON string. A byte that is not UTF-8 becomes U+FFFD.
void append_json_escaped(std::string& out, std::string_view text);

class TraceFile : public ListNode<TraceFile> {
 public:
  // `%p` in `pattern` stands for the process id. The result lives as long as the process. Throws
  // std::invalid_argument, naming WEFT_TRACE, if the file cannot be written or is another
  // process's.
  static TraceFile& open(std::string_view pattern);

  const std::string& path() const { return path_; }
  TimePoint epoch() const { return epoch_; }

  // Any thread. Each event starts with ",\n". After a failed write it warns and writes no more.
  void append(std::string events);

 private:
  TraceFile(std::string path, int descriptor, const struct stat& identity);

  const std::string path_;
  const int descriptor_;
  const struct stat identity_;
  const TimePoint epoch_ = now();
  Lock lock_;
  off_t end_;  // Where the closing bracket's line starts.
  bool failed_ = false;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_DEBUG_TRACE_FILE_H_
