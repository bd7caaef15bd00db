#include "distributed/launcher.h"

#include <gmock/gmock.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <future>

namespace nmt {
namespace {

TEST(Launcher, OneFailureEndsTheRestWithItsStatus) {
  const std::string script = R"(test "$NMT_TRAIN_WORKER" = 1 && exit 2; exec /bin/sleep 600)";
  EXPECT_EQ(run_workers({"/bin/sh", {"sh", "-c", script}, {}, local_placements(3, false, {})}), 2);
}

std::string receive(int socket) {
  std::array<char, 100> bytes{};
  return read(socket, bytes.data(), bytes.size() - 1) > 0 ? bytes.data() : "";
}

TEST(Launcher, RelaysTheSchedulersLineAndExplainsAnAbortBeforeItIsSent) {
  std::array<int, 2> line{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, line.data()), 0);
  auto scheduler = std::async(std::launch::async, [&] {
    const std::string request = receive(line[0]);
    send(line[0], "abort\n", 6, MSG_NOSIGNAL);
    return request + receive(line[0]);
  });
  const std::string worker = R"(exec <&$PMI_FD >&$PMI_FD; echo cmd=init; read -r reply; echo "cmd=$reply exitcode=9")";
  testing::internal::CaptureStderr();
  const int status = run_workers(
      {"/bin/bash", {"bash", "-c", worker}, {{"PMI_FD", std::to_string(line[1])}}, {Placement{.rank = 1, .size = 2}}});
  close(line[1]);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("MPICH gave up in worker 1"));
  EXPECT_EQ(status, 1);
  EXPECT_EQ(scheduler.get(), "cmd=init\ncmd=abort exitcode=1\n");
  close(line[0]);
}

}  // namespace
}  // namespace nmt
