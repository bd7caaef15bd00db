#pragma once

#include <optional>

#include "base/units.h"
#include "spec/number_format.h"

namespace nmt {

// Of the matrices. Biases and norms always have float32.
struct StorageConfig {
  NumberFormat master_weights = NumberFormat::kFloat32;
  NumberFormat frozen_weights = NumberFormat::kFloat32;  // Of those that no stage trains.
  bool moments_in_8_bits = false;

  bool operator==(const StorageConfig&) const = default;
};

struct OptimizerConfig {
  bool muon = false;       // For the hidden matrices.
  double momentum = 0.95;  // Muon's.
  double beta_1 = 0.9;
  double beta_2 = 0.999;
  double epsilon = 1e-7;
  double weight_decay = 0;  // Decoupled, and of matrices only.
  std::optional<double> global_clipnorm;
  std::optional<double> moving_average_decay;
  StorageConfig storage;
  bool uses_few_rows = false;  // Of a large vocabulary's tables, in one update.
};

enum class DecayType : uint8_t { kConstant, kNoam, kInvSqrt, kRsqrt, kWarmupHoldDecay, kCosine };

struct ScheduleConfig {
  std::optional<double> learning_rate;
  DecayType decay_type = DecayType::kConstant;
  Period warmup;
  std::optional<int64_t> model_dim;  // Noam; the model's width if absent.
  double initial_learning_rate = 0;  // InvSqrt.
  double decay_fraction = 0.5;       // WarmupHoldDecay: the share of the run over which the rate falls to zero.
  double lowest_rate = 0;            // Cosine, which reaches it at the next.
  int64_t step_of_lowest = 1'000'000;
  int64_t start_decay_steps = 0;
  int64_t decay_step_duration = 1;
  double minimum_learning_rate = 0;
};

}  // namespace nmt
