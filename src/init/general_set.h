#pragma once

#include <functional>

#include "checkpoint/model_usage.h"
#include "io/parallel_files.h"

// A validation set that shows how much fine-tuning makes a model forget.
namespace nmt {

using TranslateFunction = std::function<std::vector<std::string>(const Path& model, const Prefixes& prefixes,
                                                                 const std::vector<std::string>& lines)>;

// Copies the user's own set to `source` and `target`.
void copy_general_set(const ParallelFiles& files, const Path& source, const Path& target);

// The prefixes with which the model, as it is, translates from English: `own`, if that is its training's direction and
// it knows them. Nothing if it can't.
std::optional<Prefixes> prefixes_from_english(const ModelUsage& usage, const std::string& source_language,
                                              const Prefixes& own);

// Writes everyday English sentences, with the model's present translations as their references.
void write_general_set(const Path& model, const Prefixes& prefixes, const TranslateFunction& translate,
                       const Path& source, const Path& target);

}  // namespace nmt
