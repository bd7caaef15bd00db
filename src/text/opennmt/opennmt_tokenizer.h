#pragma once

#include <span>

#include "text/opennmt/subwords.h"

namespace nmt::opennmt {

// Between a line and its tokens, as pyonmttok has them. Safe to share between threads.
class Tokenizer {
 public:
  // `name` is for errors.
  Tokenizer(Description description, const std::string& name);

  std::vector<std::string> split(std::string_view line, const Draws* draws = nullptr) const;
  std::string join(std::span<const std::string> tokens) const;

  const Description& description() const { return description_; }
  const Settings& settings() const { return settings_; }

 private:
  Tokens with_subwords(Tokens words, const Draws* draws) const;
  void write_with_joiners(Token token, bool is_first, bool is_last, std::vector<std::string>& written) const;
  void write_with_spacer(Token token, bool follows_space, std::vector<std::string>& written) const;

  Description description_;
  Settings settings_;
  std::unique_ptr<Subwords> subwords_;  // Optional.
};

}  // namespace nmt::opennmt
