#include "text/opennmt/settings.h"

#include <fmt/ranges.h>
#include <unicode/uchar.h>
#include <unicode/uloc.h>

#include "base/error.h"
#include "base/nearest_name.h"
#include "base/utf8.h"

namespace nmt::opennmt {
namespace {

const std::map<std::string, bool Settings::*> kSwitches = {
    {"no_substitution", &Settings::no_substitution},
    {"with_separators", &Settings::with_separators},
    {"allow_isolated_marks", &Settings::allow_isolated_marks},
    {"case_markup", &Settings::case_markup},
    {"soft_case_regions", &Settings::soft_case_regions},
    {"joiner_annotate", &Settings::joiner_annotate},
    {"joiner_new", &Settings::joiner_new},
    {"spacer_annotate", &Settings::spacer_annotate},
    {"spacer_new", &Settings::spacer_new},
    {"preserve_placeholders", &Settings::preserve_placeholders},
    {"preserve_segmented_tokens", &Settings::preserve_segmented_tokens},
    {"support_prior_joiners", &Settings::support_prior_joiners},
    {"segment_case", &Settings::segment_case},
    {"segment_numbers", &Settings::segment_numbers},
    {"segment_alphabet_change", &Settings::segment_alphabet_change}};

class OptionReader {
 public:
  OptionReader(Json options, const std::string& name) : left_(std::move(options)), name_(name) {}

  [[noreturn]] void refuse(const std::string& key, std::string_view expected) const {
    throw UserError("in {}, {} must be {}.", name_, key, expected);
  }

  template <typename T>
  void read(const std::string& key, T& value, std::string_view expected) {
    known_.push_back(key);
    const Json given = left_.value(key, Json());
    left_.erase(key);
    try {
      if (!given.is_null()) value = given.get<T>();
    } catch (const Json::exception&) {
      refuse(key, expected);
    }
  }

  void refuse_the_rest() {
    known_.insert(known_.end(), {kBpeFile, kSentencePieceFile, kRestrictionFile});
    if (left_.empty()) return;
    const std::string key = left_.begin().key();
    throw UserError("in {}, {} is no option of the OpenNMT Tokenizer.{}", name_, key, did_you_mean(key, known_));
  }

 private:
  Json left_;
  const std::string& name_;
  std::vector<std::string> known_;
};

Mode read_mode(OptionReader& reader) {
  const std::vector<std::string> names = {"conservative", "aggressive", "char", "space", "none", kCharacterTokenizer};
  const std::string expected = fmt::format("one of: {}", fmt::join(names.begin(), names.end() - 1, ", "));
  std::string name = names.front();
  reader.read("mode", name, expected);
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) reader.refuse("mode", expected);
  return static_cast<Mode>(found - names.begin());
}

std::set<int> read_scripts(OptionReader& reader) {
  constexpr const char* kExpected = "a list of Unicode's names for scripts, such as [Han, Thai]";
  std::vector<std::string> names;
  reader.read("segment_alphabet", names, kExpected);
  std::set<int> scripts;
  for (const std::string& name : names) {
    const int script =
        u_getPropertyValueEnum(UCHAR_SCRIPT, name == "Kanbun" || name == "Kangxi" ? "Han" : name.c_str());
    if (script == UCHAR_INVALID_CODE) reader.refuse("segment_alphabet", kExpected);
    scripts.insert(script);
  }
  return scripts;
}

void check_together(const Settings& settings, const Description& description, const OptionReader& reader) {
  const bool is_annotated = settings.joiner_annotate || settings.spacer_annotate;
  if (settings.joiner_annotate && settings.spacer_annotate)
    reader.refuse("spacer_annotate", "false with joiner_annotate");
  if (settings.joiner_new && !settings.joiner_annotate) reader.refuse("joiner_new", "false without joiner_annotate");
  if (settings.spacer_new && !settings.spacer_annotate) reader.refuse("spacer_new", "false without spacer_annotate");
  if (settings.with_separators && is_annotated) reader.refuse("with_separators", "false with joiners or spacers");
  if (settings.case_markup && (settings.mode == Mode::kSpace || settings.mode == Mode::kNone))
    reader.refuse("case_markup", "false in the modes space and none");
  if (settings.support_prior_joiners && utf8::decode(settings.joiner).size() > 1)
    reader.refuse("joiner", "one character with support_prior_joiners");
  if (settings.bpe_dropout < 0 || settings.bpe_dropout > 1) reader.refuse("bpe_dropout", "from 0 to 1");
  if (settings.sp_nbest_size < -1 || settings.sp_nbest_size > 512) reader.refuse("sp_nbest_size", "from -1 to 512");
  if (!settings.lang.empty() && *uloc_getISO3Language(settings.lang.c_str()) == '\0')
    reader.refuse("lang", "the code of a language, such as el");
  if (description.files.contains(kBpeFile) && description.files.contains(kSentencePieceFile))
    reader.refuse(kSentencePieceFile, "left out with bpe_model_path");
}

}  // namespace

Settings Settings::from(const Description& description, const std::string& name) {
  OptionReader reader(description.options, name);
  Settings settings{.mode = read_mode(reader), .segment_alphabet = read_scripts(reader)};
  for (const auto& [key, member] : kSwitches) reader.read(key, settings.*member, "true or false");
  bool case_feature = false;
  reader.read("case_feature", case_feature, "false");
  if (case_feature) reader.refuse("case_feature", "false, since a model has no source features. Use case_markup");
  reader.read("lang", settings.lang, "the code of a language, such as el");
  reader.read("joiner", settings.joiner, "text");
  reader.read("bpe_dropout", settings.bpe_dropout, "a number");
  reader.read("vocabulary_threshold", settings.vocabulary_threshold, "a number");
  reader.read("sp_nbest_size", settings.sp_nbest_size, "a number");
  reader.read("sp_alpha", settings.sp_alpha, "a number");
  reader.refuse_the_rest();
  if (settings.joiner.empty()) settings.joiner = kJoiner;
  check_together(settings, description, reader);
  settings.segment_case = settings.segment_case || settings.case_markup;
  if (!description.files.contains(kBpeFile)) settings.bpe_dropout = 0;
  if (!description.files.contains(kSentencePieceFile)) {
    settings.sp_nbest_size = 0;
  } else if (settings.mode == Mode::kNone && !settings.joiner_annotate && !settings.spacer_annotate) {
    settings.spacer_annotate = settings.no_substitution = true;  // As SentencePiece alone would write it.
  }
  return settings;
}

Json without_sampling(Json options) {
  for (const char* key : {"bpe_dropout", "sp_nbest_size", "sp_alpha"}) options.erase(key);
  return options;
}

}  // namespace nmt::opennmt
