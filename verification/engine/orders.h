// Lets the mutation run see each ordered operation, and weaken one.

#ifndef WEFT_VERIFICATION_ENGINE_ORDERS_H_
#define WEFT_VERIFICATION_ENGINE_ORDERS_H_

#include <cstdint>

#include "weft/verification/model_seam.h"

namespace weft::internal {

// What a memory order belongs to. Light and heavy fences count as seq_cst.
enum class Access : std::uint8_t {
  kLoad,
  kStore,
  kUpdate,
  kFailedUpdate,
  kFence,
  kLightFence,
  kHeavyFence,
};

class OrderFilter {
 public:
  // The order to use in place of `written`, which is stronger than relaxed.
  virtual MemoryOrder filter(seam::Site site, Access access, MemoryOrder written) = 0;

 protected:
  ~OrderFilter() = default;
};

inline const char* name_of(MemoryOrder order) {
  switch (order) {
    case relaxed:
      return "relaxed";
    case acquire:
      return "acquire";
    case release:
      return "release";
    case acq_rel:
      return "acq_rel";
    case seq_cst:
      break;
  }
  return "seq_cst";
}

}  // namespace weft::internal

#endif  // WEFT_VERIFICATION_ENGINE_ORDERS_H_
