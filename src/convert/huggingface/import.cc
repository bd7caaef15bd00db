#include "convert/huggingface/import.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <regex>
#include <sstream>

#include "base/error.h"
#include "base/log.h"
#include "base/units.h"
#include "base/utf8.h"
#include "checkpoint/safetensors.h"
#include "checkpoint/saved_model.h"
#include "checkpoint/store.h"
#include "convert/huggingface/architecture.h"
#include "convert/huggingface/peft.h"
#include "convert/huggingface/token_tables.h"
#include "convert/huggingface/tokenizer_files.h"
#include "convert/huggingface/weight_files.h"
#include "io/languages.h"
#include "text/model_languages.h"
#include "text/protected_tokens.h"

namespace nmt::hf {
namespace {

[[noreturn]] void refuse_weights(std::string_view reason) {
  throw UserError("this model can't be imported: {}. Check that its config.json belongs to its weights.", reason);
}

// Writes our tensors from theirs, with one of theirs in memory at a time.
class WeightImporter {
 public:
  WeightImporter(const WeightFiles& weights, const Json& config, const ModelSpec& model,
                 const ImportedTokenizer& tokenizer)
      : weights_(weights),
        config_(config),
        family_(family_of(config.at("model_type"))),
        model_(model),
        tables_(family_),
        tokenizer_(tokenizer) {
    const TableNames& tables = tables_;
    std::set<std::string> known = {tables.shared, tables.source, tables.target, tables.output, tables.output_bias};
    for (const std::string& table : {tables.source, tables.target})
      require_shape(table, {weights.shape(table)[0], model.decoder.num_units});
    if (weights.shape(tables.target)[0] <= std::ranges::max(tokenizer.target.rows))
      refuse_weights("its tables differ in size");
    require_shape(tables.output, weights.shape(tables.target));
    if (family_ == Family::kMarian && weights.has(tables.output_bias)) {  // An adapter's new tokens have no bias.
      const int64_t rows = weights.shape(tables.target)[0];
      require_shape(tables.output_bias,
                    {1, model.has_lora() ? std::min(rows, config.value("vocab_size", rows)) : rows});
    }
    tensors_ = tensors_of(model, {tokenizer.source.vocabulary.size(), tokenizer.target.vocabulary.size()});
    for (const TensorSpec& tensor : tensors_) {
      if (tensor.vocabulary || tensor.is_constant || !tensor.adapted_blocks.empty()) continue;
      const std::vector<std::string> parts = names_of(tensor, model, family_);
      std::vector<int64_t> shape = tensor.shape;
      shape[0] /= std::ssize(parts);
      for (const std::string& part : parts) require_shape(*known.insert(part).first, shape);
    }
    for (const std::string& name : weights.names()) {
      // Buffers, and a table that the first T5 models have but don't use.
      const bool is_spare = name.find(".embed_positions.") != std::string::npos ||
                            name.ends_with("EncDecAttention.relative_attention_bias.weight");
      if (!is_spare && !known.contains(name))
        refuse_weights(fmt::format("it has the tensor '{}', which its family has no use for", name));
    }
  }

  void write(const Path& path, const std::optional<PeftAdapter>& adapter) const {
    std::vector<ArrayInfo> arrays;
    arrays.reserve(tensors_.size());
    for (const TensorSpec& tensor : tensors_) arrays.push_back({tensor.name, tensor.shape});
    SafetensorsWriter writer(path, arrays);
    for (const TensorSpec& tensor : tensors_) {
      if (tensor.is_constant) {
        writer.append(positions(tensor));
      } else if (adapter && !tensor.adapted_blocks.empty()) {
        writer.append(adapter->read(tensor, model_, family_));
      } else if (tensor.vocabulary) {
        write_rows(tensor, writer);
      } else {
        for (const std::string& part : names_of(tensor, model_, family_)) writer.append(weights_.read(part));
      }
    }
    writer.finish();
  }

 private:
  void require_shape(const std::string& name, const std::vector<int64_t>& shape) const {
    if (!weights_.has(name)) refuse_weights(fmt::format("it lacks the tensor '{}'", name));
    if (weights_.shape(name) != shape)
      refuse_weights(fmt::format("'{}' has the shape {}, not {}", name, weights_.shape(name), shape));
  }

  std::vector<float> positions(const TensorSpec& tensor) const {
    const std::string stored =
        fmt::format("model.{}.embed_positions.weight", tensor.name.substr(0, tensor.name.find('/')));
    if (family_ == Family::kMarian && weights_.has(stored) && weights_.shape(stored) == tensor.shape)
      return weights_.read(stored);
    return sinusoid_table(family_, model_.decoder,
                          std::clamp<int64_t>(config_.at("pad_token_id"), 0, kMaxVocabularySize));
  }

  void write_rows(const TensorSpec& tensor, SafetensorsWriter& writer) const {
    const std::vector<int64_t>& rows =
        (tensor.vocabulary == Side::kSource ? tokenizer_.source : tokenizer_.target).rows;
    const bool is_bias = tensor.shape.size() == 1;
    const std::string name = is_bias                                  ? tables_.output_bias
                             : tensor.group_name == kOutputLayerGroup ? tables_.output
                             : tensor.vocabulary == Side::kSource     ? tables_.source
                                                                      : tables_.target;
    const int64_t width = tensor.size() / tensor.shape[0];
    const bool is_stored = !is_bias || (family_ == Family::kMarian && weights_.has(name));
    std::vector<float> values = is_stored ? weights_.read(name) : std::vector<float>();
    if (is_bias) values.resize(weights_.shape(tables_.target)[0]);
    std::vector<float> block;
    for (const int64_t row : rows) {
      if (row == kNoRow) block.insert(block.end(), width, is_bias ? kImpossibleToken : 0);
      if (row != kNoRow) block.insert(block.end(), values.begin() + row * width, values.begin() + (row + 1) * width);
      if (std::ssize(block) >= kMiB) writer.append(std::exchange(block, {}));
    }
    writer.append(block);
  }

  const WeightFiles& weights_;
  const Json& config_;
  Family family_;
  const ModelSpec& model_;
  TableNames tables_;
  const ImportedTokenizer& tokenizer_;
  std::vector<TensorSpec> tensors_;
};

// From the YAML at the top of the model card.
std::string license_in(const Path& card) {
  if (!is_regular_file(card) || file_size(card) > 16 * kMaxSettingsBytes) return "";
  std::istringstream lines(read_file(card));
  const std::regex entry(R"(license: *["']?([\w.+-]{1,60})["']?\s*)");
  std::string line;
  if (!std::getline(lines, line) || !utf8::trim(line).ends_with("---")) return "";
  for (std::smatch found; std::getline(lines, line) && !line.starts_with("---");) {
    if (line.size() < 100 && std::regex_match(line, found, entry)) return found[1];
  }
  return "";
}

// Of the settings that transformers would translate with.
void read_decoding(const Json& settings, ModelUsage& usage) {
  const auto number = [&](const char* key, double usual, double low, double high) {
    return std::clamp(settings.value(key, Json()).is_number() ? settings[key].get<double>() : usual, low, high);
  };
  OptionValues values = values_in(settings, &OptionRow::in_transformers);
  const int64_t beam_width = std::llround(number("num_beams", 1, 1, 1000));
  // Older versions write the options of sampling for every model.
  if (settings.value("do_sample", Json()) != true || beam_width > 1) {
    for (const char* name : {"sampling_topk", "sampling_topp", "sampling_temperature"}) values.erase(name);
  } else {
    values.emplace("sampling_topk", 50);
  }
  // Their lengths count the start token. 20 is what older versions wrote for a model with no length of its own.
  double longest = number("max_new_tokens", number("max_length", 20, 2, kLongestSequence) - 1, 1, kLongestSequence);
  if (longest == 19) longest = static_cast<double>(TranslateOptions().maximum_decoding_length);
  values.update({{"beam_width", beam_width},
                 {"length_penalty", beam_width > 1 ? number("length_penalty", 1, 0, 10) : 0},
                 {"maximum_decoding_length", std::llround(longest)},
                 {"minimum_decoding_length", std::llround(number("min_length", 1, 1, longest) - 1)},
                 {"split_sentences", true}});  // It has learnt single ones.
  usage.options = TranslateOptions().with(values);
  usage.bleu_tokenizer = "13a";
}

// Adds the settings of a translation task to `generation`.
void read_tasks(const Json& config, Json& generation, ModelUsage& usage) {
  const std::regex translation("translation_([a-z]{2,3})_to_([a-z]{2,3})");
  const Json tasks = config.value("task_specific_params", Json());
  for (const auto& [name, task] : tasks.items()) {
    std::smatch languages;
    if (name.size() > 30 || !std::regex_match(name, languages, translation) || !task.contains("prefix")) continue;
    const std::string prefix(utf8::trim(task["prefix"].get<std::string>()));
    usage.languages.add_request(languages[1], languages[2], prefix);
    usage.source_prefixes.insert(prefix);
    generation.update(task);
  }
}

void read_languages(const Path& folder, const Json& generation, const ImportedTokenizer& tokenizer, ModelUsage& usage) {
  const Tokenizer& source = tokenizer.pipeline.source;
  std::vector<std::string> tags;
  for (const std::string& token : source.vocabulary().tokens()) {
    if ((source.is_added_token(token) || token.starts_with("<2")) && is_language_tag(token)) tags.push_back(token);
  }
  if (!tags.empty()) usage.languages = ModelLanguages::with_tags(tags);
  note_language_prefixes(usage);
  const Json settings = read_json_object(folder / "tokenizer_config.json");
  const auto text = [&](const char* key) {
    return settings.value(key, Json()).is_string() ? settings[key].get<std::string>().substr(0, 40) : "";
  };
  for (const auto& [key, language] :
       {std::pair{"source_lang", &usage.options.languages.source}, {"target_lang", &usage.options.languages.target}}) {
    if (text(key).size() <= 3 && language_name(text(key)) != text(key) && tags.empty())
      *language = text(key).size() == 3 ? canonical_language(text(key)) : text(key);
  }
  // A tokenizer names a source language even if nobody chose one, so that counts only beside a target's.
  const auto token_for = [&](const char* key) {
    const std::vector<std::string> tokens = usage.languages.tags_for(text(key));
    return tokens.size() == 1 && usage.languages.tags_both_sides() ? tokens.front() : "";
  };
  usage.options.prefixes.target = token_for("tgt_lang");
  const std::vector<int64_t>& rows = tokenizer.target.rows;
  const Json forced = generation.value("forced_bos_token_id", Json());
  const auto id =
      std::ranges::find(rows, forced.is_number_unsigned() ? forced.get<int64_t>() : INT64_MAX) - rows.begin();
  if (id > kEosId && id < std::ssize(rows) - 1)
    usage.options.prefixes.target = tokenizer.target.vocabulary.tokens()[id];
  if (!usage.options.prefixes.target.empty()) usage.options.prefixes.source = token_for("src_lang");
}

ModelUsage usage_of(const Path& folder, const Json& config, Json generation, const ImportedTokenizer& tokenizer,
                    const std::string& name) {
  ModelUsage usage;
  const std::vector<int64_t>& rows = tokenizer.target.rows;
  usage.origin = {config.at("model_type"),
                  tokenizer.tokenizer_class,
                  name,
                  license_in(folder / "README.md"),
                  {rows[kPadId], rows[kBosId], rows[kEosId], rows.back()}};
  if (rows[kPadId] == std::ranges::max(rows)) usage.origin.special_ids[kPadId] = Origin::kLastId;
  read_tasks(config, generation, usage);
  read_decoding(generation, usage);
  read_languages(folder, generation, tokenizer, usage);
  usage.list_languages();
  return usage;
}

StartToken start_token_of(const Json& generation, const std::vector<int64_t>& rows) {
  const std::array specials = {rows[kPadId], rows[kBosId], rows[kEosId], rows.back()};
  const auto* start =
      std::ranges::find_if(specials, [&](int64_t id) { return generation.at("decoder_start_token_id") == id; });
  const Json& end = generation.at("eos_token_id");
  if (start == specials.end() || *start == kNoRow)
    refuse_weights("its decoder starts from a token that is not a special one");
  if (end != rows[kEosId] && end != Json::array({rows[kEosId]}))
    refuse_weights("its eos_token_id is not that of its tokenizer");
  return static_cast<StartToken>(start - specials.begin());
}

}  // namespace

void note_language_prefixes(ModelUsage& usage) {
  const std::vector<std::string>& tokens = usage.languages.tags;
  usage.source_prefixes.insert(tokens.begin(), tokens.end());
  if (usage.languages.tags_both_sides()) usage.target_prefixes.insert(tokens.begin(), tokens.end());
}

void describe_import(const ModelSpec& model, const ModelUsage& usage) {
  if (model.has_lora()) log::info("It has LoRA adapters of rank {}, which training goes on with.", model.lora.rank);
  if (const std::string& license = usage.origin.license; !license.empty()) {
    log::info("Its licence is {}{}, and an export's model card will say so.", license,
              license.find("-nc") != std::string::npos ? ", which forbids commercial use" : "");
  }
  if (usage.languages.is_told() && usage.options.prefixes.source.empty())
    log::info("Note: it must be told its languages. Set data.source_language and data.target_language.");
}

void import_folder(const ModelSource& source, const Path& output_dir) {
  const Path& folder = source.folder;
  const Json config = with_defaults(read_json_object(folder / "config.json"));
  const Family family = family_of(config.at("model_type"));
  ModelSpec model = spec_of(config);
  WeightFiles weights(folder);
  complete_tables(weights, config);
  std::optional<PeftAdapter> adapter;
  if (!source.adapter.empty()) model.lora = adapter.emplace(source.adapter).spec_for(model, family);
  const bool is_changed = adapter && adapter->change(weights, family);
  const TableNames tables(family);
  for (const std::string& table : tables.all()) {
    if (weights.shape(table).size() != 2) refuse_weights(fmt::format("'{}' is not a table", table));
  }
  // An adapter that has new tokens brings its own tokenizer.
  const bool has_tokenizer = is_changed && exists(source.adapter / "tokenizer_config.json");
  const ImportedTokenizer tokenizer =
      import_tokenizer(has_tokenizer ? source.adapter : folder, config.at("model_type"),
                       {weights.shape(tables.source)[0], weights.shape(tables.target)[0]});
  Json generation = config;
  const Json newer = read_json_object(folder / "generation_config.json");
  for (const auto& [key, value] : newer.items()) {
    if (!value.is_null()) generation[key] = value;
  }
  model.decoder_start_token = start_token_of(generation, tokenizer.target.rows);
  model.share_embeddings = sharing_of(
      tokenizer.source.vocabulary == tokenizer.target.vocabulary && weights.are_equal(tables.source, tables.target),
      weights.are_equal(tables.output, tables.target));
  ModelUsage usage = usage_of(folder, config, generation, tokenizer, source.name);
  usage.origin.is_unchanged =
      !is_changed && !source.is_other_revision && !(adapter && is_same_file(folder, source.adapter / kBaseFolder));
  const WeightImporter importer(weights, config, model, tokenizer);
  write_imported_model(output_dir, model, tokenizer.pipeline, usage,
                       [&](const Path& file) { importer.write(file, adapter); });
  describe_import(model, usage);
}

}  // namespace nmt::hf
