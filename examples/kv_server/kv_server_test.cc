// Against Redis's own clients.

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "weft/examples/http_server/test_process.h"

namespace example_test {
namespace {

class KvServer : public testing::Test {
 protected:
  std::vector<std::string> command(const char* program, std::vector<std::string> words) const {
    const std::string port = server_.address.substr(server_.address.rfind(':') + 1);
    words.insert(words.begin(), {program, "-h", "127.0.0.1", "-p", port});
    return words;
  }
  std::string cli(std::vector<std::string> words) const {
    return Process(command("redis-cli", std::move(words))).read('\n');
  }

  Server server_{{"examples/kv_server/kv_server", "--max_request_bytes=1000"}};
};

TEST_F(KvServer, SetsGetsAndExpires) {
  EXPECT_EQ(cli({"set", "two words", "caf\xc3\xa9", "ex", "1000"}), "OK");
  EXPECT_EQ(cli({"get", "two words"}), "caf\xc3\xa9");
  EXPECT_EQ(cli({"set", "two words", "x", "px", "1"}), "OK");
  EXPECT_EQ(cli({"blpop", "nothing", "0.01"}), "");
  EXPECT_EQ(cli({"get", "two words"}), "");
  EXPECT_EQ(cli({"set", "k", "v", "ex", "-1"}), "ERR invalid expire time");
  EXPECT_TRUE(cli({"set", "k", std::string(1000, 'x')}).ends_with("too large"));
  EXPECT_TRUE(cli({"flushall"}).starts_with("ERR unknown command"));
}

TEST_F(KvServer, WakesABlockedClientAndASubscriberAndEndsWithOneOpen) {
  Process blocked(command("redis-cli", {"blpop", "jobs", "0"}));
  EXPECT_EQ(cli({"rpush", "jobs", "first", "second"}), "2");
  EXPECT_EQ(blocked.read(), "jobs\nfirst\n");

  Process subscriber(command("redis-cli", {"subscribe", "news"}));
  for (const char* line : {"subscribe", "news", "1"}) EXPECT_EQ(subscriber.read('\n'), line);
  EXPECT_EQ(cli({"publish", "news", "hello"}), "1");
  EXPECT_EQ(server_.terminate(), 0);
  EXPECT_EQ(subscriber.read(), "message\nnews\nhello\n");
}

TEST_F(KvServer, TakesRedisClisPipeMode) {
  std::vector<std::string> words = command("redis-cli", {"--pipe"});
  words.insert(words.begin(), {"sh", "-c", R"(printf 'SET a 1\r\nSET b 2\r\n' | "$@")", "sh"});
  Process pipe(words);
  EXPECT_TRUE(pipe.read().ends_with("errors: 0, replies: 2\n"));
  EXPECT_EQ(pipe.wait(), 0);
  EXPECT_EQ(cli({"del", "a", "b", "c"}), "2");
}

TEST_F(KvServer, TakesRedisBenchmarksPipelines) {
  Process load(
      command("redis-benchmark", {"-q", "-n", "2000", "-P", "10", "-t", "ping,set,get,lpush"}));
  load.read();
  EXPECT_EQ(load.wait(), 0);
  EXPECT_EQ(cli({"lpush", "mylist", "x"}), "2001");
}

}  // namespace
}  // namespace example_test
