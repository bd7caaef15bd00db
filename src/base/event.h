#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <variant>
#include <vector>

namespace nmt {

// One line of metrics.jsonl.
struct Event {
  using Field = std::pair<std::string, std::variant<bool, int64_t, double, std::string>>;

  std::string name;
  std::vector<Field> fields;

  std::string to_json() const;
};

using EventSink = std::function<void(const Event&)>;

Event out_of_memory_event(int64_t step, const std::string& phase, int64_t batch_size, int64_t new_batch_size);

}  // namespace nmt
