#include "convert/huggingface/token_tables.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/error.h"
#include "base/log.h"

namespace nmt::hf {
namespace {

bool has_initial_spread(const std::vector<float>& values, double deviation) {
  const double squares = std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
  return std::abs(std::sqrt(squares / static_cast<double>(values.size())) / deviation - 1) < 0.1;
}

// Until April 2024, transformers' converter of OPUS-MT saved an output layer that was never trained. Version 4 ignores
// it, since config.json ties it. Version 5 uses whatever is stored, and saves it again.
bool has_stale_output(const WeightFiles& weights, const TableNames& names, const Json& config) {
  const bool is_marian = config.at("model_type") == "marian";
  const Json is_tied = config.value("tie_word_embeddings", Json(config.at("model_type") != "mt5"));
  if (is_tied == false) return false;
  const Json version = config.value("transformers_version", Json());
  const bool is_old =
      version.is_string() ? std::strtol(version.get<std::string>().c_str(), nullptr, 10) < 5 : is_marian;
  if (!(is_old || is_marian) || weights.are_equal(names.output, names.target)) return false;
  return is_old || has_initial_spread(weights.read(names.output), config.value("init_std", 0.02));
}

}  // namespace

void complete_tables(WeightFiles& weights, const Json& config) {
  const TableNames names(family_of(config.at("model_type")));
  const auto take_first = [&](const std::string& name, std::initializer_list<std::string> others) {
    for (const std::string& other : others) {
      if (!weights.has(name) && weights.has(other)) weights.replace(name, weights, other);
    }
    if (!weights.has(name) || weights.shape(name).size() != 2) {
      throw UserError(
          "this model can't be imported: it has no table '{}'. Check that its config.json belongs to its weights.",
          names.shared);
    }
  };
  take_first(names.source, {names.shared, names.target, names.output});
  take_first(names.target, {names.shared, names.source});
  take_first(names.shared, {names.source});
  take_first(names.output, {names.target});
  if (!has_stale_output(weights, names, config)) return;
  weights.replace(names.output, weights, names.target);
  log::info("Note: the stored {} is left out, since config.json ties the output layer to the embeddings.",
            names.output);
}

std::vector<std::string> tables_tied_to(const std::string& name, const WeightFiles& weights, Family family) {
  const TableNames names(family);
  std::vector<std::string> tied;
  for (const std::string& other : names.all()) {
    if (names.has(name) && weights.are_equal(name, other)) tied.push_back(other);
  }
  return tied;
}

}  // namespace nmt::hf
