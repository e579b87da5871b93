#include "weft/verification/mutation/model_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <locale>
#include <sstream>
#include <stdexcept>
#include <string_view>
#include <system_error>
#include <utility>

namespace weft::internal {
namespace {

struct Outcome {
  bool passed = false;
  std::string output;
};

// Ours, without what would make the child take a shard, a filter or our XML file for its own.
std::vector<char*> environment_with(std::vector<std::string>& settings) {
  std::vector<char*> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (!text.starts_with("GTEST_") && !text.starts_with("TEST") && !text.starts_with("XML_") &&
        !text.starts_with("WEFT_MODEL_")) {
      environment.push_back(*entry);
    }
  }
  for (std::string& setting : settings) environment.push_back(setting.data());
  environment.push_back(nullptr);
  return environment;
}

std::string read_all(int descriptor) {
  std::string text;
  std::array<char, 4096> buffer{};
  while (true) {
    const ssize_t size = read(descriptor, buffer.data(), buffer.size());
    if (size > 0) {
      text.append(buffer.data(), static_cast<std::size_t>(size));
    } else if (size == 0 || errno != EINTR) {
      return text;
    }
  }
}

Outcome run(std::string binary, const std::string& filter, std::vector<std::string> settings) {
  std::array<int, 2> pipe{};
  if (pipe2(pipe.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category());
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, pipe[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, pipe[1], STDERR_FILENO);
  std::string flag = "--gtest_filter=" + filter;
  const std::array<char*, 3> arguments = {binary.data(), flag.data(), nullptr};
  pid_t child = 0;
  const int error = posix_spawn(&child, binary.c_str(), &actions, nullptr, arguments.data(),
                                environment_with(settings).data());
  posix_spawn_file_actions_destroy(&actions);
  close(pipe[1]);
  std::string output = read_all(pipe[0]);
  close(pipe[0]);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot run " + binary);

  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) throw std::system_error(errno, std::generic_category());
  }
  if (WIFSIGNALED(status) && (WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGTERM)) {
    throw std::runtime_error(binary + " was ended from outside, which is no verdict");
  }
  return {status == 0, std::move(output)};
}

}  // namespace

std::vector<SurveyedModel> survey(const std::string& binary) {
  const Outcome outcome = run(binary, "*", {std::string(kSurveyVariable) + "=1"});
  if (!outcome.passed) {
    throw std::runtime_error(binary + " fails with nothing weakened: run it, and mend that first");
  }
  std::vector<SurveyedModel> models;
  SurveyedModel next;
  std::istringstream lines(outcome.output);
  lines.imbue(std::locale::classic());
  for (std::string word; lines >> word;) {
    if (word == kReachedMark) lines >> next.uses.emplace_back();
    if (word == kModelMark) {
      lines >> next.executions >> next.name;
      next.binary = binary;
      models.push_back(std::exchange(next, {}));
    }
  }
  return models;
}

bool fails_when_weakened(const SurveyedModel& model, const char* tier,
                         const std::vector<OrderUse>& uses, MemoryOrder weaker) {
  std::string request = std::string(kWeakenVariable) + '=';
  for (const OrderUse& use : uses) {
    request += std::to_string(static_cast<int>(weaker)) + ' ' + to_line(use);
  }
  return !run(model.binary, model.name, {request, std::string("WEFT_MODEL_TIER=") + tier}).passed;
}

}  // namespace weft::internal
