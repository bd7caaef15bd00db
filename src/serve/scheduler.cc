#include "serve/scheduler.h"

#include <algorithm>
#include <numeric>

namespace nmt {
namespace {

constexpr size_t kLongestShortRequest = 1000;  // In bytes.
constexpr double kSecondsInASlice = 1;
constexpr double kFewestBytesInASlice = 500;
constexpr double kMostBytesInASlice = 256 << 10;
constexpr double kShareOfARoundToGather = 0.05;
constexpr double kMostSecondsToGather = 0.05;

}  // namespace

bool Scheduler::Job::is_short() const { return bytes <= kLongestShortRequest; }

void Scheduler::submit(TranslationRequest request) {
  Job job{std::move(request)};
  const std::vector<std::string>& lines = job.request.lines;
  if (lines.empty()) return job.request.reply.send(job.request.respond({}));
  if (lines.size() > kMostLines) throw Refusal(413, "The request has over {} lines. Send them in parts.", kMostLines);
  for (const std::string& line : lines) {
    if (line.size() > kLongestLine) throw Refusal(413, "A line is longer than 16 KiB. Break it into paragraphs.");
    job.bytes += line.size();
  }
  job.answers.resize(lines.size());
  job.left.resize(lines.size());
  std::iota(job.left.begin(), job.left.end(), 0);
  std::ranges::stable_sort(job.left, std::greater<>(), [&](size_t line) { return lines[line].size(); });

  const std::scoped_lock lock(mutex_);
  // Long requests can't take the places of short ones.
  size_t requests = 1;
  size_t bytes = job.bytes;
  for (const Job& other : jobs_) {
    if (other.is_short() != job.is_short() || *other.request.reply.is_abandoned) continue;
    ++requests;
    bytes += other.bytes;
  }
  if (requests > kMostRequests || bytes > kMostBytesWaiting || jobs_.size() >= 4 * kMostRequests)
    throw Refusal(429, "Too much text is waiting to be translated. Try again in a moment.");
  jobs_.push_back(std::move(job));
  has_news_.notify_one();
}

void Scheduler::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  has_news_.notify_one();
}

// Clients that have just had their answers send their next requests at once. Without a moment for those, the first
// would go alone, and the others would wait for it. A single client never waits.
void Scheduler::gather(std::unique_lock<std::mutex>& lock) {
  const double patience = std::min(kMostSecondsToGather, kShareOfARoundToGather * seconds_of_round_);
  has_news_.wait_for(lock, std::chrono::duration<double>(std::max(0.0, patience - since_round_.seconds())),
                     [this] { return jobs_.size() >= jobs_expected_ || is_closed_; });
  has_news_.wait(lock, [this] { return !jobs_.empty() || is_closed_; });
}

Scheduler::Round Scheduler::choose_round() {
  const auto first_long = std::ranges::find_if_not(jobs_, &Job::is_short);
  const auto first_short = std::ranges::find_if(jobs_, &Job::is_short);
  const bool is_long_due = first_long != jobs_.end() && seconds_since_long_round_ >= kSecondsInASlice;
  const bool is_short = first_short != jobs_.end() && !is_long_due;
  if (!is_short || first_long == jobs_.end()) seconds_since_long_round_ = 0;
  const Order& order = (is_short ? first_short : first_long)->request.order;
  double room = is_short ? kMostBytesInASlice : std::max(kFewestBytesInASlice, bytes_in_a_slice_[order.model]);
  Round round;
  std::list<Job> served;
  for (auto next = jobs_.begin(); next != jobs_.end() && room > 0;) {
    const auto job = next++;
    if (job->is_short() != is_short || job->request.order.key() != order.key()) continue;
    Share& share = round.emplace_back(Share{&*job, 0});
    for (auto line = job->left.rbegin(); line != job->left.rend() && room > 0; ++line, ++share.lines)
      room -= static_cast<double>(job->request.lines[*line].size());
    served.splice(served.end(), jobs_, job);
  }
  jobs_.splice(jobs_.end(), served);
  return round;
}

// If the round fails, each request is tried alone, so that none suffers from another's text or hears of it.
void Scheduler::translate(const Round& round) {
  std::vector<ServedModel::Line> lines;
  double bytes = 0;
  for (const auto& [job, count] : round) {
    for (const size_t line : std::span(job->left).last(count)) {
      lines.push_back({static_cast<int64_t>(line) + 1, job->request.lines[line]});
      bytes += static_cast<double>(lines.back().text.size());
    }
  }
  const auto& [model, options, with_client_words] = round.front().job->request.order;
  try {
    const Stopwatch stopwatch;
    std::vector<LineAnswer> answers = model->translate(lines, options, with_client_words);
    if (!round.front().job->is_short())
      bytes_in_a_slice_[model] =
          std::min({kMostBytesInASlice, 4 * bytes, bytes * kSecondsInASlice / stopwatch.seconds()});
    auto answer = answers.begin();
    for (const auto& [job, count] : round) {
      for (const size_t line : std::span(job->left).last(count)) job->answers[line] = std::move(*answer++);
      job->left.resize(job->left.size() - count);
    }
  } catch (const Refusal& refusal) {
    if (round.size() == 1) {
      round.front().job->has_failed = true;
      return round.front().job->request.reply.send(refusal.response());
    }
    for (const Share& share : round) translate({share});
  }
}

void Scheduler::answer_finished_jobs() {
  std::list<Job> finished;
  {
    const std::scoped_lock lock(mutex_);
    jobs_expected_ = jobs_.size();
    for (auto next = jobs_.begin(); next != jobs_.end();) {
      const auto job = next++;
      if (job->left.empty() || job->has_failed) finished.splice(finished.end(), jobs_, job);
    }
  }
  for (const Job& job : finished) {
    if (!job.has_failed) job.request.reply.send(job.request.respond(job.answers));
  }
}

void Scheduler::run() {
  while (true) {
    std::unique_lock lock(mutex_);
    gather(lock);
    jobs_.remove_if([](const Job& job) { return job.request.reply.is_abandoned->load(); });
    if (jobs_.empty() && is_closed_) return;
    if (jobs_.empty()) continue;
    const Round round = choose_round();
    lock.unlock();
    const Stopwatch stopwatch;
    translate(round);
    seconds_of_round_ = stopwatch.seconds();
    if (round.front().job->is_short()) seconds_since_long_round_ += seconds_of_round_;
    answer_finished_jobs();
    since_round_ = {};
  }
}

}  // namespace nmt
