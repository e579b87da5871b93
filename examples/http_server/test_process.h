// Servers and clients as child processes, for the examples' tests.

#ifndef WEFT_EXAMPLES_HTTP_SERVER_TEST_PROCESS_H_
#define WEFT_EXAMPLES_HTTP_SERVER_TEST_PROCESS_H_

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "weft/weft.h"

namespace example_test {

// A program whose standard output we read. It never outlives this object, or the test.
class Process {
 public:
  explicit Process(std::vector<std::string> command) {
    std::vector<char*> argv;
    for (std::string& word : command) argv.push_back(word.data());
    argv.push_back(nullptr);
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0 || (pid_ = fork()) < 0) {
      throw std::runtime_error("cannot start " + command[0]);
    }
    if (pid_ == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      dup2(ends[1], STDOUT_FILENO);
      execvp(argv[0], argv.data());
      std::perror(argv[0]);
      _exit(127);
    }
    close(ends[1]);
    output_ = fdopen(ends[0], "r");
  }
  ~Process() {
    if (pid_ != 0) {
      signal(SIGKILL);
      wait();
    }
    std::fclose(output_);
  }
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  // The output up to `end`, or all that is left.
  std::string read(int end = EOF) {
    std::string text;
    for (int c = 0; (c = std::fgetc(output_)) != EOF && c != end;) text += static_cast<char>(c);
    return text;
  }

  void signal(int number) const { kill(pid_, number); }

  // The exit status, or -1 if a signal ended it.
  int wait() {
    int status = 0;
    waitpid(std::exchange(pid_, 0), &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

 private:
  pid_t pid_ = 0;
  std::FILE* output_ = nullptr;
};

// An example, on a loopback port of the kernel's choice.
class Server : public Process {
 public:
  explicit Server(std::vector<std::string> command) : Process(on_any_port(std::move(command))) {
    const std::string line = read('\n');
    if (!line.starts_with("listening on ")) throw std::runtime_error("the server did not start");
    address = line.substr(line.rfind(' ') + 1);
  }

  std::string url(const std::string& path) const { return "http://" + address + path; }
  weft::net::Conn dial() const { return weft::net::dial(address).value(); }

  int terminate() {
    signal(SIGTERM);
    return wait();
  }

  std::string address;

 private:
  static std::vector<std::string> on_any_port(std::vector<std::string> command) {
    command.emplace_back("--listen=127.0.0.1:0");
    return command;
  }
};

inline std::string curl(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"curl", "-q", "-sS", "--noproxy", "*", "--max-time", "50"});
  return Process(std::move(arguments)).read();
}

// Whether a second of load got answers, and only good ones.
inline bool survives_wrk(const std::string& url) {
  const std::string report = Process({"wrk", "-t1", "-c20", "-d1s", "--timeout=50s", url}).read();
  std::fputs(report.c_str(), stdout);
  const auto says = [&](const char* text) { return report.find(text) != std::string::npos; };
  return says(" requests in ") && !says(" 0 requests in ") && !says("errors") && !says("Non-2xx");
}

inline std::string read_some(const weft::net::Conn& conn) {
  std::array<char, 4096> buffer{};
  return {buffer.data(), conn.read(buffer).value()};
}

inline std::string read_to_end(const weft::net::Conn& conn) {
  std::string all;
  for (std::string part; !(part = read_some(conn)).empty();) all += part;
  return all;
}

}  // namespace example_test

#endif  // WEFT_EXAMPLES_HTTP_SERVER_TEST_PROCESS_H_
