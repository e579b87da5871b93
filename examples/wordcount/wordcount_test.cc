// Runs the program itself, on trees that each test makes.

#include <fcntl.h>
#include <gtest/gtest.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <vector>

#include "weft/examples/wordcount/pipeline.h"

namespace wordcount {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

// Enough for the readers and the runtime, and far fewer than some tests have files or levels.
constexpr rlim_t kDescriptorLimit = 48;

void write_file(const fs::path& path, const std::string& text) {
  if (path.has_parent_path()) fs::create_directories(path.parent_path());
  ASSERT_TRUE(std::ofstream(path) << text);
}

std::string read_file(const fs::path& path) {
  return (std::ostringstream() << std::ifstream(path).rdbuf()).str();
}

// Each test runs in a directory of its own, which holds the empty directory "tree". The
// parameter is WEFT_MAXPROCS.
class WordCountTest : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    std::string directory = testing::TempDir() + "wordcount.XXXXXX";
    ASSERT_NE(mkdtemp(directory.data()), nullptr);
    scratch_ = fs::absolute(directory);
    fs::current_path(scratch_);
    fs::create_directory("tree");
    write_file("in", "");
    setenv("WEFT_MAXPROCS", GetParam(), /*replace=*/1);
  }

  void TearDown() override {
    fs::current_path(home_);
    fs::remove_all(scratch_);
  }

  // Returns the exit status.
  int run(std::vector<const char*> arguments) const {
    const fs::path program = home_ / "examples/wordcount/wordcount";
    arguments.insert(arguments.begin(), program.c_str());
    arguments.push_back(nullptr);
    const pid_t child = fork();
    if (child == 0) {
      dup2(open("in", O_RDONLY), STDIN_FILENO);
      dup2(creat("out", 0600), STDOUT_FILENO);
      dup2(creat("err", 0600), STDERR_FILENO);
      // Root too must then obey the files' permissions.
      prctl(PR_CAPBSET_DROP, CAP_DAC_OVERRIDE);
      prctl(PR_CAPBSET_DROP, CAP_DAC_READ_SEARCH);
      const rlimit limit{.rlim_cur = kDescriptorLimit, .rlim_max = kDescriptorLimit};
      setrlimit(RLIMIT_NOFILE, &limit);
      execv(program.c_str(), const_cast<char**>(arguments.data()));
      _exit(127);
    }
    int status = 0;
    EXPECT_EQ(waitpid(child, &status, 0), child);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  // The output of a run that must succeed.
  std::string count(const char* argument = "tree") const {
    EXPECT_EQ(run({argument}), 0) << read_file("err");
    return read_file("out");
  }

  static testing::AssertionResult said(const std::string& text) {
    const std::string errors = read_file("err");
    return testing::AssertionResult(errors.find(text) != std::string::npos) << errors;
  }

 private:
  const fs::path home_ = fs::current_path();
  fs::path scratch_;
};
INSTANTIATE_TEST_SUITE_P(Procs, WordCountTest, testing::Values("1", "2", "8"));

TEST_P(WordCountTest, PrintsTheTenCommonestWithTiesInByteOrder) {
  write_file("tree/one", "z \xff b a B ab 9 10 z \xfe y\n");
  write_file("tree/sub/two", "z y c d");
  EXPECT_EQ(count(), "3 z\n2 y\n1 10\n1 9\n1 B\n1 a\n1 ab\n1 b\n1 c\n1 d\n");
  EXPECT_TRUE(said("15 words, 12 distinct, in "));
  EXPECT_TRUE(said("\nP" + std::to_string(std::stoi(GetParam()) - 1) + ": "));
}

TEST_P(WordCountTest, OnlyAsciiWhiteSpaceAndTheEndOfAFileEndAWord) {
  write_file("tree/one", " w\tw\nw\vw\fw\rw  x\0\x08\x0e\x85\xa0x w"s);
  write_file("tree/two", "w");
  EXPECT_EQ(count(), "8 w\n1 x\0\x08\x0e\x85\xa0x\n"s);
}

TEST_P(WordCountTest, AnEmptyTreeHasNoWords) {
  EXPECT_EQ(count(), "");
  write_file("tree/sub/empty", "");
  write_file("tree/blank", " \n");
  EXPECT_EQ(count(), "");
}

TEST_P(WordCountTest, WordsStayWholeWhereverAReadEnds) {
  for (std::size_t before = 0; before <= 5; ++before) {
    write_file("tree/" + std::to_string(before), std::string(kReadSize - before, ' ') + "word x");
  }
  EXPECT_EQ(count(), "6 word\n6 x\n");
}

TEST_P(WordCountTest, AWordMaySpanManyReads) {
  const std::string word = "<" + std::string(5 * kReadSize, 'w') + ">";
  write_file("tree/huge", "a " + word + " " + word);
  EXPECT_TRUE(count() == "2 " + word + "\n1 a\n");
}

TEST_P(WordCountTest, OnlyRegularFilesCount) {
  write_file("tree/file", "inside");
  write_file("elsewhere/file", "outside");
  fs::create_symlink("file", "tree/to_file");
  fs::create_symlink("../elsewhere", "tree/to_directory");
  fs::create_symlink("loop", "tree/loop");
  fs::create_symlink("nowhere", "tree/dangling");
  ASSERT_EQ(mkfifo("tree/fifo", 0600), 0);
  ASSERT_EQ(mknod("tree/socket", S_IFSOCK | 0600, 0), 0);
  EXPECT_EQ(count(), "1 inside\n");

  std::string list = "elsewhere\0"s;
  for (const auto& entry : fs::directory_iterator("tree")) list += entry.path().string() + '\0';
  write_file("in", list);
  EXPECT_EQ(count("--paths_on_stdin"), "1 inside\n");
}

TEST_P(WordCountTest, TheDirectoryAndItsFilesMayHaveAnyName) {
  for (const char* name : {"a b", "new\nline", "-n", ".hidden", "...", "\xff*", "%s/\\"}) {
    write_file("-tree/"s + name, "word");
  }
  EXPECT_EQ(run({"--", "-tree/"}), 0);
  EXPECT_EQ(read_file("out"), "7 word\n");
  fs::create_symlink("-tree", "link");
  EXPECT_EQ(count(fs::absolute("link").c_str()), "7 word\n");
}

TEST_P(WordCountTest, WhatIsUnreadableIsReportedAndTheRestCounted) {
  write_file("tree/open", "seen");
  write_file("tree/shut\n", "unseen");
  fs::create_directory("tree/locked");
  fs::permissions("tree/shut\n", fs::perms::none);
  fs::permissions("tree/locked", fs::perms::none);
  EXPECT_EQ(run({"tree"}), 1) << read_file("err");
  EXPECT_EQ(read_file("out"), "1 seen\n");
  EXPECT_TRUE(said("wordcount: tree/shut\\n: Permission denied\n"));
  EXPECT_TRUE(said("wordcount: tree/locked: Permission denied\n"));
  fs::permissions("tree/locked", fs::perms::owner_all);
}

TEST_P(WordCountTest, AFileThatIsGoneOrFailsToReadIsReported) {
  write_file("tree/open", "seen");
  write_file("in", "gone\0/proc/self/mem\0tree/open\0"s);
  EXPECT_EQ(run({"--paths_on_stdin"}), 1) << read_file("err");
  EXPECT_EQ(read_file("out"), "1 seen\n");
  EXPECT_TRUE(said("gone: No such file or directory"));
  EXPECT_TRUE(said("/proc/self/mem: Input/output error"));
}

TEST_P(WordCountTest, ManyFilesNeedFewDescriptors) {
  for (int i = 0; i < 300; ++i) {
    write_file("tree/" + std::to_string(i % 60) + "/" + std::to_string(i), "word");
  }
  EXPECT_EQ(count(), "300 word\n");
}

TEST_P(WordCountTest, ATreeMayBeDeeperThanAPathIsLong) {
  // Each level is put on top, and later taken off, so that the test needs no long path itself.
  constexpr int kLevels = 100;
  const fs::path name(std::string(100, 'd'));
  for (int level = 0; level < kLevels; ++level) {
    write_file("top/file", "word");
    fs::rename("tree", "top" / name);
    fs::rename("top", "tree");
  }
  EXPECT_EQ(count(), "100 word\n");
  for (int level = 0; level < kLevels; ++level) {
    fs::rename("tree" / name, "top");
    fs::remove_all("tree");
    fs::rename("top", "tree");
  }
}

TEST_P(WordCountTest, NoResultIsAnErrorThatSaysWhy) {
  const auto fails = [&](const std::vector<const char*>& arguments, const char* reason) {
    EXPECT_EQ(run(arguments), 2) << reason;
    EXPECT_EQ(read_file("out"), "");
    EXPECT_TRUE(said(reason));
  };
  write_file("tree/file", "word");
  fails({"missing"}, "missing: No such file or directory");
  fails({""}, "No such file or directory");
  fails({"tree/file"}, "tree/file: Not a directory");
  fails({}, "usage");
  fails({"tree", "tree"}, "usage");
  setenv("WEFT_MAXPROCS", "many", /*replace=*/1);
  fails({"tree"}, "WEFT_MAXPROCS");
}

TEST_P(WordCountTest, AResultThatCannotBeWrittenIsAnError) {
  write_file("tree/file", "word");
  fs::create_symlink("/dev/full", "out");
  EXPECT_EQ(run({"tree"}), 2);
  EXPECT_TRUE(said("cannot write"));
}

}  // namespace
}  // namespace wordcount
