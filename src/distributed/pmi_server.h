#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace nmt {

// The table through which MPICH's processes find each other, in version 1 of the PMI protocol: a line of
// `key=value` words for each request and each reply. It is served here because mpiexec listens on every network
// interface, hides the terminal from the workers, and doesn't say which of them died.
class PmiServer {
 public:
  struct Reply {
    int rank = 0;
    std::string line;
  };

  explicit PmiServer(int size);

  // Takes any part of what `rank` has sent.
  std::vector<Reply> receive(int rank, std::string_view bytes);

  bool has_finalized(int rank) const { return finalized_[rank]; }

 private:
  void answer(int rank, const std::string& request, std::vector<Reply>& replies);

  int size_;
  std::vector<std::string> unread_;
  std::vector<bool> finalized_;
  std::map<std::string, std::string> table_;
  int at_barrier_ = 0;
};

}  // namespace nmt
