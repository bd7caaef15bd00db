#include "distributed/pmi_proxy.h"

#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <thread>

namespace nmt {

PmiProxy::PmiProxy(const Environment& environment)
    : socket_(environment.contains("PMI_FD") ? std::stoi(environment.at("PMI_FD")) : -1) {}

void PmiProxy::pass_request(std::string_view bytes) {
  holds_abort_ = holds_abort_ || bytes.find("cmd=abort") != std::string_view::npos;
  if (!holds_abort_) send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

void PmiProxy::pass_reply(int worker_socket) {
  std::array<char, 4096> buffer{};
  const ssize_t count = read(socket_, buffer.data(), buffer.size());
  if (count > 0) {
    send(worker_socket, buffer.data(), count, MSG_NOSIGNAL);
  } else {
    shutdown(worker_socket, SHUT_RDWR);
    socket_ = -1;
  }
}

void PmiProxy::abort_job() const {
  constexpr std::string_view kRequest = "cmd=abort exitcode=1\n";
  if (socket_ < 0) return;
  std::this_thread::sleep_for(std::chrono::milliseconds(300));  // For it to pass on the error message first.
  send(socket_, kRequest.data(), kRequest.size(), MSG_NOSIGNAL);
}

}  // namespace nmt
