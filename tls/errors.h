// OpenSSL keeps its errors in a queue for each thread, which goroutines take turns with.

#ifndef WEFT_TLS_ERRORS_H_
#define WEFT_TLS_ERRORS_H_

#include <openssl/err.h>

#include <string>
#include <system_error>

#include "weft/base/errno_keeper.h"
#include "weft/base/tsan_view.h"

namespace weft::internal {

// Surrounds calls of OpenSSL, with no wait among them. They find the queue empty and leave it so,
// and what they have put there must be taken before this ends. It hides them from ThreadSanitizer,
// which cannot see how OpenSSL orders its own accesses.
class OpensslScope {
 public:
  OpensslScope() { ERR_clear_error(); }
  ~OpensslScope() { ERR_clear_error(); }
  OpensslScope(const OpensslScope&) = delete;
  OpensslScope& operator=(const OpensslScope&) = delete;

  // A file's trouble is best told by the first error, and a connection's by the last.
  std::string first_reason() const { return reason_of(ERR_peek_error()); }
  std::string last_reason() const { return reason_of(ERR_peek_last_error()); }

 private:
  static std::string reason_of(unsigned long error) {
    if (ERR_SYSTEM_ERROR(error)) return std::generic_category().message(ERR_GET_REASON(error));
    const char* const text = ERR_reason_error_string(error);
    return text != nullptr ? text : "OpenSSL gives no reason";
  }

  const ErrnoKeeper keeper_;
  const TsanHidden hidden_;
};

}  // namespace weft::internal

#endif  // WEFT_TLS_ERRORS_H_
