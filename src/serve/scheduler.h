#pragma once

#include <condition_variable>
#include <list>
#include <mutex>

#include "base/stopwatch.h"
#include "serve/http_message.h"
#include "serve/served_model.h"

namespace nmt {

struct TranslationRequest {
  Order order;
  std::vector<std::string> lines;
  std::function<HttpResponse(std::span<const LineAnswer>)> respond;  // There is an answer for each line.
  Reply reply;
};

// Translates requests in rounds, on the thread that calls run().
//
// A round takes all the short requests that are waiting, or else a slice of the long ones that lasts about a second.
// So a short one waits for one round at most, and the long ones get a round whenever they have waited as long.
class Scheduler {
 public:
  static constexpr size_t kLongestLine = 16 << 10;  // In bytes.
  static constexpr size_t kMostLines = 5000;
  static constexpr size_t kMostRequests = 128;
  static constexpr size_t kMostBytesWaiting = 8 << 20;

  // Throws a Refusal at a limit. Safe from any thread, as close() is.
  void submit(TranslationRequest request);
  // run() then returns, once nothing is waiting.
  void close();

  void run();

 private:
  struct Job {
    TranslationRequest request;
    size_t bytes = 0;
    std::vector<size_t> left;  // Its lines, the shortest last.
    std::vector<LineAnswer> answers;
    bool has_failed = false;

    bool is_short() const;
  };
  struct Share {
    Job* job;
    size_t lines;  // From the end of `left`.
  };
  using Round = std::vector<Share>;

  void gather(std::unique_lock<std::mutex>& lock);
  Round choose_round();
  void translate(const Round& round);
  void answer_finished_jobs();

  std::mutex mutex_;
  std::condition_variable has_news_;
  std::list<Job> jobs_;  // The next to be served first.
  bool is_closed_ = false;

  // These belong to run().
  std::map<const ServedModel*, double> bytes_in_a_slice_;
  double seconds_since_long_round_ = 0;  // In short rounds.
  Stopwatch since_round_;
  double seconds_of_round_ = 0;
  size_t jobs_expected_ = 0;
};

}  // namespace nmt
