#pragma once

#include <array>
#include <optional>
#include <string>

namespace nmt {

// What a code means, however a user or a published model spells it: pt-BR, pt_br and pob are the same.
class LanguageCode {
 public:
  explicit LanguageCode(std::string code);

  // Lower is nearer.
  using Distance = std::array<int, 4>;

  // To a model's code. Nothing if that is another language, or names another script.
  std::optional<Distance> distance_to(const LanguageCode& offered) const;

  // Whether this asks for a script that `offered` isn't usually written in, as zh-TW does of zh.
  bool needs_other_script_than(const LanguageCode& offered) const;

  std::string name() const;  // In English, with its script or region. Empty if ICU doesn't know the language.

 private:
  std::string spelling_;  // Of the language alone, in three letters where ICU knows them.
  std::string language_;
  std::string given_script_;
  std::string region_;
  std::string script_;        // The given one, or else the likeliest in the region.
  std::string usual_script_;  // Of the language, anywhere.
};

}  // namespace nmt
