#include "report/metrics_log.h"

#include <nlohmann/json.hpp>

#include <sstream>

#include "base/json.h"
#include "base/log.h"

namespace nmt {

void MetricsLog::rewind(int64_t step, const std::set<std::string>& redone) const {
  if (worker_ > 0 || !exists(path())) return;
  std::istringstream lines(read_file(path()));
  std::string kept;
  for (std::string line; std::getline(lines, line);) {
    Json event = parse_json(line);
    if (!event.is_object() || !event["event"].is_string()) continue;
    const bool is_redone = event["step"] == step && redone.contains(event["event"]);
    if (event["step"] <= step && !is_redone) kept += line + "\n";
  }
  replace_file(path(), kept);
}

void MetricsLog::sync() const {
  if (worker_ > 0) return;
  try {
    File(path(), File::Mode::kAppend).sync();
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): write() warns, and the save will tell more.
  }
}

void MetricsLog::write(const Event& event) {
  if (worker_ == 0) return write_relayed(event.to_json());
  Event marked = event;
  marked.fields.emplace_back("worker", int64_t{worker_});
  held_.push_back(marked.to_json());
}

void MetricsLog::write_on_rank_zero(const Event& event) {
  if (worker_ == 0) write(event);
}

void MetricsLog::write_relayed(const std::string& line) {
  if (worker_ > 0) return;
  try {
    File(path(), File::Mode::kAppend).write(line + "\n");
  } catch (const std::runtime_error& error) {
    if (!std::exchange(has_warned_, true)) log::warning("{} Training goes on.", error.what());
  }
}

}  // namespace nmt
