#include "distributed/pmi_server.h"

#include <sstream>

#include "base/error.h"

namespace nmt {
namespace {

std::map<std::string, std::string> words_of(const std::string& line) {
  std::map<std::string, std::string> words;
  std::istringstream stream(line);
  for (std::string key, value; std::getline(stream >> std::ws, key, '='); value.clear()) {
    std::getline(stream, value, key == "value" ? '\n' : ' ');  // That one comes last, and may hold spaces.
    words[key] = value;
  }
  return words;
}

}  // namespace

PmiServer::PmiServer(int size)
    : size_(size),
      unread_(size),
      finalized_(size),
      table_{{"PMI_process_mapping", fmt::format("(vector,(0,1,{}))", size)}} {}  // All on one machine.

std::vector<PmiServer::Reply> PmiServer::receive(int rank, std::string_view bytes) {
  std::vector<Reply> replies;
  std::string& unread = unread_[rank].append(bytes);
  for (size_t end = 0; (end = unread.find('\n')) != std::string::npos; unread.erase(0, end + 1))
    answer(rank, unread.substr(0, end), replies);
  return replies;
}

void PmiServer::answer(int rank, const std::string& request, std::vector<Reply>& replies) {
  static const std::map<std::string, std::string> kFixedReplies = {
      {"init", "response_to_init pmi_version=1 pmi_subversion=1 rc=0"},
      {"get_maxes", "maxes kvsname_max=256 keylen_max=64 vallen_max=1024"},
      {"get_appnum", "appnum appnum=0"},
      {"get_my_kvsname", "my_kvsname kvsname=nmt-train"},
      {"get_universe_size", "universe_size size=-1"},
      {"put", "put_result rc=0 msg=success"},
      {"finalize", "finalize_ack"},
  };
  auto words = words_of(request);
  const std::string& command = words["cmd"];
  const auto reply = [&](int to, const std::string& text) { replies.push_back({to, "cmd=" + text + "\n"}); };
  if (command == "put") table_[words["key"]] = words["value"];
  if (command == "finalize") finalized_[rank] = true;
  if (kFixedReplies.contains(command)) {
    reply(rank, kFixedReplies.at(command));
  } else if (command == "get") {
    const auto found = table_.find(words["key"]);
    reply(rank, found == table_.end() ? "get_result rc=-1 msg=not_found value=unknown"
                                      : "get_result rc=0 msg=success value=" + found->second);
  } else if (command == "barrier_in") {
    at_barrier_ = (at_barrier_ + 1) % size_;
    for (int each = 0; at_barrier_ == 0 && each < size_; ++each) reply(each, "barrier_out");
  } else if (command == "abort") {
    throw RunError("MPI failed in worker {}; its messages are above. Check that /dev/shm has room.", rank);
  } else {
    throw RunError("this MPI library needs its own launcher (it asked for '{}'). Start the workers with mpiexec.",
                   command);
  }
}

}  // namespace nmt
