#pragma once

#include "base/utf8.h"
#include "serve/http_message.h"
#include "serve/served_model.h"

namespace nmt {

// From English to capitals. It notes how many lines each call has, and refuses any call with the line "bad".
class ShoutingModel : public ServedModel {
 public:
  const std::string& name() const override { return name_; }
  const ModelDirections& directions() const override { return directions_; }
  const Masker& masker() const override { return masker_; }
  bool has_exact_match(const std::string& /*line*/) const override { return false; }
  Json describe_files() const override { return Json::array(); }

  std::vector<LineAnswer> translate(std::span<const Line> lines, const TranslateOptions& options,
                                    bool /*with_client_words*/) const override {
    calls.push_back(lines.size());
    if (on_call) on_call();
    std::vector<LineAnswer> answers;
    for (const Line& line : lines) {
      if (line.text == "bad") throw Refusal(400, "bad");
      answers.push_back({std::vector(options.n_best, utf8::to_upper(line.text))});
    }
    return answers;
  }

  mutable std::vector<size_t> calls;
  std::function<void()> on_call;

 private:
  std::string name_ = "loud";
  ModelUsage usage_;
  ModelDirections directions_{usage_, {}, {.beam_width = 4, .languages = {"en", "de"}}};
  Masker masker_;
};

}  // namespace nmt
