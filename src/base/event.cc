#include "base/event.h"

#include "base/json.h"

namespace nmt {

std::string Event::to_json() const {
  nlohmann::ordered_json object = {{"event", name}};
  for (const Field& field : fields) std::visit([&](const auto& value) { object[field.first] = value; }, field.second);
  return dump_json(object);
}

Event out_of_memory_event(int64_t step, const std::string& phase, int64_t batch_size, int64_t new_batch_size) {
  return {"oom", {{"step", step}, {"phase", phase}, {"batch_size", batch_size}, {"new_batch_size", new_batch_size}}};
}

}  // namespace nmt
