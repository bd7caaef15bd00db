#include "train/metrics_log.h"

#include <nlohmann/json.hpp>
#include <sstream>

#include "base/log.h"

namespace nmt {

std::string Event::to_json() const {
  nlohmann::ordered_json object = {{"event", name}};
  for (const Field& field : fields) std::visit([&](const auto& value) { object[field.first] = value; }, field.second);
  return object.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

void MetricsLog::rewind(int64_t step, bool including_its_evaluation) const {
  if (!exists(path_)) return;
  std::istringstream lines(read_file(path_));
  std::string kept;
  for (std::string line; std::getline(lines, line);) {
    auto event = nlohmann::ordered_json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (!event.is_object()) continue;
    const bool is_redone = event["step"] == step && event["event"] == "eval" && including_its_evaluation;
    if (event["step"] <= step && !is_redone) kept += line + "\n";
  }
  replace_file(path_, kept);
}

void MetricsLog::write(const Event& event) {
  try {
    File(path_, File::Mode::kAppend).write(event.to_json() + "\n");
  } catch (const std::runtime_error& error) {
    if (!std::exchange(has_warned_, true)) log::warning("{} Training goes on.", error.what());
  }
}

}  // namespace nmt
