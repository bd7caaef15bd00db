#include "text/subword_trainer.h"

#include <sentencepiece_processor.h>
#include <sentencepiece_trainer.h>

#include <charconv>
#include <fstream>
#include <utility>

#include "base/error.h"
#include "base/log.h"
#include "base/progress_bar.h"
#include "base/random.h"
#include "base/units.h"
#include "base/utf8.h"
#include "io/pair_reader.h"
#include "text/tokenizer.h"

namespace nmt {
namespace {

// Byte fallback and no normalization: any text comes back from its pieces as it went in.
const SubwordOptions kDefaults = {
    {"vocab_size", "32000"},
    {"model_type", "bpe"},
    {"byte_fallback", "true"},
    {"normalization_rule_name", "identity"},
    {"hard_vocab_limit", "false"},
    {"input_sentence_size", "1000000"},
    {"max_sentence_length", "4192"},
    // With all four special tokens counted, the model's vocabulary has exactly vocab_size entries.
    {"pad_id", "0"},
    {"pad_piece", "<blank>"},
    {"bos_id", "1"},
    {"eos_id", "2"},
    {"unk_id", "3"}};

class SampleIterator : public sentencepiece::SentenceIterator {
 public:
  explicit SampleIterator(const std::vector<std::string>& lines) : lines_(lines) {}
  bool done() const override { return position_ == lines_.size(); }
  void Next() override { ++position_; }
  const std::string& value() const override { return lines_[position_]; }
  sentencepiece::util::Status status() const override { return {}; }

 private:
  const std::vector<std::string>& lines_;
  size_t position_ = 0;
};

void for_each_line(const TextColumn& text, const std::function<void(const std::string&)>& visit) {
  if (text.column) {
    PairReader reader({.source = text.file, .reading = text.reading});
    for (TextPair pair; reader.next(pair);) {
      if (pair.has_two_columns) visit(text.column == 0 ? pair.source : pair.target);
    }
  } else {
    LineReader reader(text.file);
    for (std::string line; reader.next(line);) visit(line);
  }
}

// A `limit` of 0 keeps every line.
std::vector<std::string> sample_lines(const std::vector<TextColumn>& texts, uint64_t limit, size_t longest) {
  std::vector<std::string> sample;
  RandomStream random(0);
  ProgressBar progress("Sampling for the subwords", 0);
  const uint64_t room = limit == 0 ? UINT64_MAX : limit;
  uint64_t seen = 0;
  for (const TextColumn& text : texts) {
    const uint64_t seen_before = seen;
    for_each_line(text, [&](const std::string& line) {
      progress.advance(1);
      if (line.size() > longest || utf8::is_blank(line) || !utf8::is_valid(line)) return;
      const uint64_t slot = random.reservoir_slot(seen++, room);
      if (slot == sample.size() && slot < room) {
        sample.push_back(line);
      } else if (slot < room) {
        std::string(line).swap(sample[slot]);  // Assigning would keep the room of the longest line so far.
      }
    });
    if (seen == seen_before) {
      throw UserError(
          "'{}' holds no text to learn from: every line is blank, not UTF-8 or over {} bytes. Check the file.",
          text.file.string(), longest);
    }
  }
  return sample;
}

std::string fingerprint(const SubwordOptions& options, const std::vector<TextColumn>& texts) {
  uint64_t key = 0;
  for (const auto& [name, value] : options) key = derive_key(derive_key(key, name), value);
  for (const TextColumn& text : texts)
    key = derive_key(derive_key(key, file_stamp(text.file)), text.column.value_or(2));
  for (const TextColumn& text : texts) key = derive_key(key, text.reading.fingerprint());
  return fmt::format("{:016x}\n", key);
}

uint64_t whole_option(const SubwordOptions& options, const std::string& name) {
  const std::string& text = options.at(name);
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size())
    throw UserError("SentencePiece's {} is '{}', but it must be a whole number.", name, text);
  return value;
}

std::string describe_symbols(const SubwordOptions& options) {
  if (!options.contains("user_defined_symbols")) return "";
  return fmt::format(", beside {} protected tokens and placeholders",
                     format_count(std::ranges::count(options.at("user_defined_symbols"), ',') + 1));
}

std::string run_trainer(const SubwordOptions& options, const std::vector<std::string>& sample) {
  std::unordered_map<std::string, std::string> arguments(options.begin(), options.end());
  arguments.erase("input_sentence_size");
  arguments["minloglevel"] = "2";
  if (arguments.contains("normalization_rule_tsv")) arguments.erase("normalization_rule_name");
  SampleIterator lines(sample);
  std::string model;
  const auto status = sentencepiece::SentencePieceTrainer::Train(arguments, &lines, &model);
  if (status.ok()) return model;
  const std::string reason = status.ToString();
  if (reason.find("smaller than required_chars") != std::string::npos ||
      reason.find("meta_pieces") != std::string::npos) {
    throw UserError(
        "data.subwords.vocab_size ({}) is too small to hold the corpus's letters and the 256 byte pieces{}. Raise it, "
        "or lower data.subwords.character_coverage.",
        options.at("vocab_size"), describe_symbols(options));
  }
  throw UserError("SentencePiece refused its options. Correct the one that it names: {}", reason);
}

bool has_origin(const Path& model_file, const std::string& origin) {
  std::ifstream record(model_file.string() + ".origin");
  std::string line;
  std::error_code missing;
  return exists(model_file, missing) && std::getline(record, line) && line + "\n" == origin;
}

// SentencePiece breaks ties between rare pairs anew in each process. So that runs side by side can be compared or be an
// ensemble, they share what was learnt from the same text with the same options.
std::optional<std::string> model_of_neighbour(const Path& model_file, const std::string& origin) {
  std::error_code unreadable;
  for (const auto& run : std::filesystem::directory_iterator(absolute(model_file).parent_path() / "..", unreadable)) {
    const Path theirs = run.path() / model_file.filename();
    if (!has_origin(theirs, origin)) continue;
    log::info("Subwords:    those of '{}', which were learnt from the same text", run.path().filename().string());
    return read_file(theirs);
  }
  return std::nullopt;
}

}  // namespace

std::string train_subwords_on(const std::vector<std::string>& lines, SubwordOptions options) {
  options.insert(kDefaults.begin(), kDefaults.end());
  return run_trainer(options, lines);
}

std::string train_subword_model(const std::vector<TextColumn>& texts, SubwordOptions options, const Path& destination,
                                const Masker& masker) {
  options.insert(kDefaults.begin(), kDefaults.end());
  // BPE ends the process at a word of over 65,535 letters, and normalization may double a line.
  constexpr uint64_t kLongestLineForBpe = 30'000;
  const bool is_bpe = options["model_type"] == "bpe" || options["model_type"] == "BPE";
  auto sample =
      sample_lines(texts, whole_option(options, "input_sentence_size"),
                   std::min(whole_option(options, "max_sentence_length"), is_bpe ? kLongestLineForBpe : UINT64_MAX));
  if (masker.is_on()) {
    for (std::string& line : sample) line = masker.mask(line).text;
  }
  log::info("Learning subwords from {} lines, into '{}'", format_count(std::ssize(sample)), destination.string());
  std::string model = run_trainer(options, sample);
  const int64_t size = Tokenizer(model, destination).vocabulary().size();
  if (std::cmp_less(size, whole_option(options, "vocab_size")))
    log::info("Note: the corpus fills {} subwords, so vocab_size was lowered from {}.", format_count(size),
              options["vocab_size"]);
  return model;
}

std::string learn_subwords(const std::vector<TextColumn>& texts, const SubwordOptions& options, const Path& model_file,
                           const Masker& masker) {
  SubwordOptions complete = options;
  complete.insert(kDefaults.begin(), kDefaults.end());
  for (const std::string& kind : masker.kinds()) complete["placeholders"] += kind + "\n";
  const std::string origin = fingerprint(complete, texts);
  const Path origin_file = model_file.string() + ".origin";
  if (has_origin(model_file, origin)) return read_file(model_file);

  if (exists(model_file) && !exists(origin_file)) {
    throw UserError(
        "the subwords would be learnt into '{}', but nmt-train didn't write that file. To use it, name it as "
        "data.subwords.model. Otherwise move it away, or choose another model_dir.",
        model_file.string());
  }
  const std::optional<std::string> shared = model_of_neighbour(model_file, origin);
  std::string model = shared ? *shared : train_subword_model(texts, options, model_file, masker);
  replace_file(origin_file, "unfinished\n");
  replace_file(model_file, model);
  replace_file(origin_file, origin);
  return model;
}

}  // namespace nmt
