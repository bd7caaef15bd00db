#include "train/validation_set.h"

#include "base/error.h"
#include "base/random.h"
#include "text/line_reader.h"

namespace nmt {
namespace {

std::vector<std::string> read_side(const Path& file, std::string_view key) {
  if (file.empty())
    throw UserError("data.{} is missing. Evaluation needs it: set it to a text file with one sentence a line.", key);
  try {
    return read_text_lines(file);
  } catch (const UserError& error) {
    throw UserError("data.{}: {}", key, error.what());
  }
}

}  // namespace

std::string ValidationSet::fingerprint(const ScoringConfig& scoring) const {
  uint64_t key = derive_key(static_cast<uint64_t>(scoring.tokenize), scoring.lowercase ? 1 : 0);
  for (size_t i = 0; i < sources.size(); ++i)
    key = derive_key(derive_key(derive_key(key, i), sources[i]), references[i]);
  return fmt::format("{:016x}", key);
}

ValidationSet load_validation_set(const DataConfig& data) {
  ValidationSet set{read_side(data.eval_features_file, "eval_features_file"),
                    read_side(data.eval_labels_file, "eval_labels_file")};
  require_parallel(data.eval_features_file, std::ssize(set.sources), data.eval_labels_file, std::ssize(set.references));
  return set;
}

}  // namespace nmt
