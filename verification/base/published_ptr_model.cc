#include <memory>
#include <utility>

#include "weft/base/lock.h"
#include "weft/base/published_ptr.h"
#include "weft/verification/model.h"

namespace weft::internal {
namespace {

// As a dump reads the name of a goroutine that ends, and whose memory then serves another.
struct OwnerAndReader {
  static constexpr int kThreads = 2;
  using Text = Shared<int>;
  Lock lock;
  PublishedPtr<Text> name;

  void own(int round) {
    auto text = std::make_unique<Text>();
    text->set(round);
    name.set(std::move(text));
    WEFT_MODEL_ASSERT(name.get()->get() == round);
    name.reset(lock);
  }

  void read() {
    name.read(lock, [](const Text* text) {
      if (text == nullptr) return;
      const int round = text->get();
      model::step();
      WEFT_MODEL_ASSERT(round != 0 && text->get() == round);
    });
  }

  void thread(int index) {
    for (int round = 1; round <= 2; ++round) index == 0 ? own(round) : read();
  }
  void check() const { WEFT_MODEL_ASSERT(name.get() == nullptr); }
};
WEFT_MODEL_TEST(PublishedPtr, ReaderSeesAWholeObjectThatIsNotYetFreed, OwnerAndReader);

}  // namespace
}  // namespace weft::internal
