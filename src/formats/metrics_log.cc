#include "formats/metrics_log.h"

#include <nlohmann/json.hpp>
#include <sstream>

#include "base/json.h"
#include "base/log.h"

namespace nmt {

std::string Event::to_json() const {
  nlohmann::ordered_json object = {{"event", name}};
  for (const Field& field : fields) std::visit([&](const auto& value) { object[field.first] = value; }, field.second);
  return object.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

void MetricsLog::rewind(int64_t step, const std::set<std::string>& redone) const {
  if (!exists(path_)) return;
  std::istringstream lines(read_file(path_));
  std::string kept;
  for (std::string line; std::getline(lines, line);) {
    Json event = parse_json(line);
    if (!event.is_object() || !event["event"].is_string()) continue;
    const bool is_redone = event["step"] == step && redone.contains(event["event"]);
    if (event["step"] <= step && !is_redone) kept += line + "\n";
  }
  replace_file(path_, kept);
}

void MetricsLog::sync() const {
  try {
    File(path_, File::Mode::kAppend).sync();
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): write() warns, and the save will tell more.
  }
}

void MetricsLog::write(const Event& event) {
  try {
    File(path_, File::Mode::kAppend).write(event.to_json() + "\n");
  } catch (const std::runtime_error& error) {
    if (!std::exchange(has_warned_, true)) log::warning("{} Training goes on.", error.what());
  }
}

}  // namespace nmt
