#include "weft/examples/wordcount/pipeline.h"

#include <span>
#include <string>
#include <utility>
#include <vector>

#include "weft/weft.h"

namespace wordcount {
namespace {

// A reader spends its time waiting for the disk, so their number need not follow that of the Ps.
constexpr int kReaders = 16;
constexpr std::size_t kQueuedPaths = 256;
constexpr std::size_t kQueuedTexts = 64;

// Runs `work` on `width` goroutines, and `finish` when they have all returned.
void start_stage(int width, auto work, auto finish) {
  weft::go([=] {
    weft::WaitGroup workers;
    workers.add(width);
    for (int i = 0; i < width; ++i) {
      weft::go([&] {
        work();
        workers.done();
      });
    }
    workers.wait();
    finish();
  });
}

// Sends the file in pieces that never split a word, so that any counter can take any piece.
absl::Status send_file(const std::string& path, std::span<char> buffer,
                       const weft::Chan<std::string>& texts) {
  auto file = weft::blocking([&] { return RegularFile::open(path); });
  if (!file.ok() || !file->has_value()) return file.status();

  WordCutter cutter;
  while (true) {
    const auto size = weft::blocking([&] { return (*file)->read(buffer); });
    if (!size.ok()) return size.status();
    std::string text = *size > 0 ? cutter.feed({buffer.data(), *size}) : cutter.finish();
    if (!text.empty()) texts.send(std::move(text));
    if (*size == 0) return absl::OkStatus();
  }
}

}  // namespace

Tally count_words(PathSource& source, absl::FunctionRef<void(const absl::Status&)> report) {
  // A channel is a handle: each stage keeps copies of those that it uses.
  const weft::Chan<PathOrError> paths(kQueuedPaths);
  const weft::Chan<std::string> texts(kQueuedTexts);
  const weft::Chan<absl::Status> errors;
  const weft::Chan<Tally> tallies;

  weft::go([=, &source] {
    while (auto path = weft::blocking([&] { return source.next(); })) paths.send(*std::move(path));
    paths.close();
  });

  const auto read = [=] {
    std::vector<char> buffer(kReadSize);
    for (PathOrError path : paths) {
      // Moved, since copies share a count that TSan cannot see in a prebuilt Abseil.
      absl::Status status = path.ok() ? send_file(*path, buffer, texts) : std::move(path).status();
      if (!status.ok()) errors.send(std::move(status));
    }
  };
  start_stage(kReaders, read, [=] {
    texts.close();
    errors.close();
  });

  const auto count = [=] {
    Tally tally;
    for (const std::string& text : texts) tally.add(text);
    tallies.send(std::move(tally));
  };
  start_stage(weft::procs(), count, [=] { tallies.close(); });

  for (const absl::Status& error : errors) weft::blocking([&] { report(error); });
  Tally total;
  while (auto tally = tallies.recv()) total.merge(*std::move(tally));
  return total;
}

}  // namespace wordcount
