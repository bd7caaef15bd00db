#include "init/starting_model.h"

#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "base/utf8.h"
#include "checkpoint/best_checkpoint.h"
#include "checkpoint/other_trainers.h"
#include "checkpoint/saved_model.h"
#include "convert/import.h"
#include "init/text_survey.h"
#include "io/languages.h"
#include "text/pipeline_files.h"
#include "text/protected_tokens.h"
#include "text/vocabulary_edits.h"

namespace nmt {
namespace {

constexpr double kMissingInANewScript = 0.05;  // Of the characters.
constexpr double kTokensWhenSpeltOut = 0.7;    // For each character, in a script with spaces.
constexpr int64_t kLargeVocabulary = 100'000;
constexpr int64_t kPairsForASubword = 25;

// They become tokens of their own, so they say nothing of how well the subwords fit.
std::string without_placeholders(const std::string& line) {
  std::string text = line;
  for (const std::string_view token : bracketed_tokens_in(line)) text = utf8::replace_all(text, token, "");
  return text;
}

}  // namespace

StartingModel::StartingModel(const Path& path, const Path& scratch)
    : is_imported_((is_hugging_face_folder(path) && !is_whole_export(path)) || is_adapter_folder(path)) {
  if (is_imported_) {
    log::info("Importing '{}'", path.string());
    const log::Silence silence;
    import_model({path, scratch});
  }
  checkpoint_ = open_best_checkpoint(is_imported_ ? scratch : path, /*wants_latest=*/false);
  usage_ = read_usage(checkpoint_.folder);
  if (!usage_.origin.license.empty()) log::info("Licence:     {}", usage_.origin.license);
}

Prefixes StartingModel::choose_prefixes(const Languages& languages) {
  ModelLanguages known = usage_.languages;
  known.tags.insert(known.tags.end(), update_.languages.begin(), update_.languages.end());
  if (!known.is_told()) {
    // A model that init set up for several languages has a tag for each. Its usual one may be another's.
    const bool has_tags =
        usage_.options.prefixes.source.starts_with("<2") && is_language_tag(usage_.options.prefixes.source);
    const std::string own = fmt::format("<2{}>", languages.target);
    const bool takes_own = has_tags && !languages.target.empty() &&
                           (usage_.source_prefixes.contains(own) ||
                            usage_.options.prefixes.source != fmt::format("<2{}>", without_region(languages.target)));
    return {takes_own ? own : usage_.options.prefixes.source, usage_.options.prefixes.target};
  }
  if (languages.source.empty() || languages.target.empty()) {
    if (!usage_.options.prefixes.source.empty())
      return {usage_.options.prefixes.source, usage_.options.prefixes.target};
    throw UserError(
        "this model must be told its languages. Give --source_language and --target_language, such as en and de.");
  }
  for (const auto& [code, option] :
       {std::pair{languages.source, "--source_language"}, {languages.target, "--target_language"}}) {
    if (known.tags.empty() || (code == languages.source && !known.tags_both_sides())) continue;
    // A code that names no language at all is more likely a slip than a new one.
    const bool is_new = known.tags_for(code).empty() &&
                        (is_language_tag(code) || language_name(without_region(code)) != without_region(code));
    if (!is_new) {
      known.tag_for(code, option);
      continue;
    }
    update_.languages.push_back(known.new_tag(code));
    known.tags.push_back(update_.languages.back());
    log::warning("the model lacks {} ({}), so it is added as a new language. Expect that to need much text.", code,
                 language_name(without_region(code)));
  }
  return known.signalled({}, languages);
}

std::vector<std::string> StartingModel::placeholders_with(const std::vector<std::string>& of_corpus) const {
  const TextPipeline pipeline = read_pipeline(checkpoint_.folder);
  return pipeline.has_subwords() ? with_kinds(pipeline.masker.kinds(), of_corpus) : pipeline.masker.kinds();
}

bool StartingModel::has_one_vocabulary() const {
  const TextPipeline pipeline = read_pipeline(checkpoint_.folder);
  return pipeline.has_subwords() && pipeline.source.vocabulary() == pipeline.target.vocabulary();
}

bool StartingModel::survey(std::span<const TextPair> corpus, int64_t pairs) {
  const TextPipeline pipeline = read_pipeline(checkpoint_.folder);
  if (!pipeline.has_subwords()) return false;
  const PairSource sample = [&](const PairVisitor& visit) {
    for (const TextPair& pair : corpus) visit({without_placeholders(pair.source), without_placeholders(pair.target)});
  };
  enum class Need : uint8_t { kNothing, kSubwords, kCharacters };
  std::vector<Need> needs;  // Of the sources and of the targets.
  for (const auto& [name, side, tokenizer] : {std::tuple{"Sources:", &TextPair::source, &pipeline.source},
                                              {"Targets:", &TextPair::target, &pipeline.target}}) {
    const TokenizerFit fit = measure_fit(*tokenizer, sample, side);
    const bool has_spaces = survey_text(corpus, side).has_spaces;
    const double missing = ratio(fit.missing_characters, fit.characters);
    log::info("{:<13}{:.2f}% of the characters are new to the model, which takes {:.2f} tokens for a {}", name,
              100 * missing, ratio(fit.tokens, has_spaces ? fit.words : fit.characters),
              has_spaces ? "word" : "character");
    const bool is_spelt_out =
        has_spaces && usage_.origin.is_published() && ratio(fit.tokens, fit.characters) > kTokensWhenSpeltOut;
    needs.push_back(missing > kMissingInANewScript ? Need::kCharacters
                    : is_spelt_out                 ? Need::kSubwords
                                                   : Need::kNothing);
  }
  const bool has_new_script = std::ranges::max(needs) != Need::kNothing;
  if (needs[0] != needs[1]) update_.side_of_subwords = needs[0] > needs[1] ? Side::kSource : Side::kTarget;
  update_.starts_from_counts = has_new_script;
  if (has_new_script) update_.subwords = std::clamp<int64_t>(pairs / kPairsForASubword, 200, 8000);
  if (pipeline.target.vocabulary().size() > kLargeVocabulary) {
    log::info(
        "Note: the model has {} tokens. update_vocab --trim would save memory and time, but drop the languages that "
        "this corpus lacks.",
        format_count(pipeline.target.vocabulary().size()));
  }
  return has_new_script;
}

bool StartingModel::adapt(const DataConfig& data, const Path& output_dir) const {
  VocabularyUpdate update = update_;
  update.output_dir = output_dir;
  TextPipeline pipeline = read_pipeline(checkpoint_.folder);
  pipeline.add_prefix_tokens(data);
  const PairSource words = [&, masker = Masker(data.placeholders)](const PairVisitor& visit) {
    pairs_of(data.train_files)([&](const TextPair& pair) { visit(masker.mask(pair)); });
  };
  update.adds_characters = pipeline.has_subwords() && lacks_characters(pipeline, words);
  if (update.adds_characters || update.subwords > 0 || !update.languages.empty() ||
      !pipeline.missing_tokens(data).empty()) {
    update_vocabulary(checkpoint_, update, data);
    return true;
  }
  if (is_imported_) rename_durably(checkpoint_.folder.parent_path(), output_dir);
  return is_imported_;
}

void StartingModel::copy_to(const Path& output_dir) const {
  const Path folder = checkpoint_folder(output_dir, checkpoint_.step);
  make_directories(folder);
  write_mean_model({&checkpoint_, 1}, usage_.options, folder);
  seal_checkpoint(folder, checkpoint_.step, "{}");
}

}  // namespace nmt
