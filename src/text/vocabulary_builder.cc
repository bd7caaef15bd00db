#include "text/vocabulary_builder.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_map>

#include "base/error.h"
#include "base/log.h"
#include "base/progress_bar.h"
#include "base/units.h"
#include "io/line_reader.h"
#include "text/tokenizer.h"

namespace nmt {
namespace {

class TokenCounts {
 public:
  void add(const std::string& token, int64_t count = 1) {
    const auto [place, is_new] = places_.try_emplace(token, counts_.size());
    if (is_new) counts_.emplace_back(&place->first, 0);
    counts_[place->second].second += count;
  }
  bool has(const std::string& token) const { return places_.contains(token); }

  // Ties keep the order of first occurrence.
  std::vector<std::string> most_frequent(int64_t min_frequency, int64_t size) {
    std::ranges::stable_sort(counts_, std::greater<>(), &Count::second);
    std::vector<std::string> tokens;
    for (const auto& [token, count] : counts_) {
      if (count < min_frequency || (size > 0 && std::ssize(tokens) == size)) break;
      tokens.push_back(*token);
    }
    return tokens;
  }

 private:
  using Count = std::pair<const std::string*, int64_t>;
  std::unordered_map<std::string, size_t> places_;
  std::vector<Count> counts_;
};

TokenCounts special_tokens(const VocabularyRequest& request) {
  TokenCounts counts;
  const Vocabulary empty;
  for (TokenId id = kPadId; id <= (request.without_sequence_tokens ? kPadId : kEosId); ++id)
    counts.add(empty.tokens()[id], INT64_MAX / (id + 2));  // Far enough apart that no text changes their order.
  return counts;
}

void add_vocabulary(const VocabularyRequest& request, TokenCounts& counts) {
  for (std::string& token : read_text_lines(request.from_vocab, kMaxVocabularyBytes, LineReader::Content::kOther)) {
    const size_t tab = token.find('\t');
    if (token.empty()) continue;
    if ((tab != std::string::npos) != request.from_sentencepiece_format) {
      throw UserError("'{}' has the line '{}', so it needs --from_format {}.", request.from_vocab.string(),
                      token.substr(0, 80), request.from_sentencepiece_format ? "default" : "sentencepiece");
    }
    token = token.substr(0, tab);
    const bool is_sentencepieces_own =
        request.from_sentencepiece_format && (token == "<unk>" || token == "<s>" || token == "</s>");
    if (!is_sentencepieces_own && !counts.has(token)) counts.add(token);
  }
}

// With BPE's dropout, the pieces that training will draw are counted, as OpenNMT-tf does.
void add_text(const Path& file, const Tokenizer& tokenizer, const std::optional<SubwordSampling>& sampling,
              TokenCounts& counts) {
  LineReader reader(file);
  InvalidLines invalid;
  ProgressBar progress("Counting tokens", 0);
  for (std::string line; reader.next(line); progress.advance(1)) {
    if (!invalid.check(line, reader.lines_read())) continue;
    for (const std::string& token : sampling ? tokenizer.split(line, *sampling) : tokenizer.split(line))
      counts.add(token);
  }
  if (invalid.count() * 100 > reader.lines_read()) invalid.refuse(file);
  if (invalid.count() > 0)
    log::warning("skipped {} of '{}', for not being UTF-8.", count_of(invalid.count(), "line"), file.string());
}

void save_vocabulary(const std::vector<std::string>& tokens, const Path& path) {
  replace_file(path, fmt::format("{}\n", fmt::join(tokens, "\n")));
  log::info("Wrote {} tokens to '{}'.", format_count(std::ssize(tokens)), path.string());
}

// Every size below counts one more for <unk>, which is not in the file.
void build_from_text(const VocabularyRequest& request) {
  TokenCounts counts = special_tokens(request);
  if (!request.from_vocab.empty()) add_vocabulary(request, counts);
  const auto& [subwords, opennmt] = request.tokenization;
  const bool is_theirs = opennmt && !opennmt->is_plain;
  const Tokenizer tokenizer = is_theirs ? Tokenizer(opennmt->read(), opennmt->name, Vocabulary())
                              : subwords.model.empty()
                                  ? Tokenizer(Vocabulary())
                                  : Tokenizer(read_file(subwords.model, kMaxVocabularyBytes), subwords.model);
  const std::optional<SubwordSampling> sampling = is_theirs ? opennmt->sampling : std::nullopt;
  with_sampling_seed(kDefaultSeed, [&] {
    for (const Path& file : request.files) add_text(file, tokenizer, sampling, counts);
  });
  std::vector<std::string> tokens = counts.most_frequent(request.min_frequency, request.size);
  for (int filler = 0; (std::ssize(tokens) + 1) % request.size_multiple != 0; ++filler) {
    std::string token = fmt::format("averyunlikelytoken{}", filler);
    if (!counts.has(token)) tokens.push_back(std::move(token));
  }
  save_vocabulary(tokens, request.save_vocab);
}

void build_from_subwords(const VocabularyRequest& request, SubwordOptions options) {
  const int64_t size = divide_rounding_up(request.size + 1, request.size_multiple) * request.size_multiple - 1;
  // SentencePiece's own defaults, which onmt-build-vocab keeps.
  options.insert({{"vocab_size", std::to_string(request.size > 0 ? size : 8000)},
                  {"model_type", "unigram"},
                  {"byte_fallback", "false"},
                  {"normalization_rule_name", "nmt_nfkc"},
                  {"pad_id", "-1"},
                  {"unk_id", "0"}});
  std::vector<TextColumn> texts;
  texts.reserve(request.files.size());
  for (const Path& file : request.files) texts.push_back({file});
  const Path model_file = request.outputs().front();
  const std::string model = train_subword_model(texts, options, model_file);
  replace_file(model_file, model);

  TokenCounts counts = special_tokens(request);
  const std::vector<std::string> pieces = Tokenizer(model, model_file).vocabulary().tokens();
  for (size_t id = kEosId + 1; id + 1 < pieces.size(); ++id) counts.add(pieces[id]);
  save_vocabulary(counts.most_frequent(1, 0), request.outputs().back());
}

}  // namespace

void build_vocabulary(const VocabularyRequest& request) {
  if (request.files.empty() && (request.sentencepiece || request.from_vocab.empty()))
    throw UserError("build_vocab has no text to read. Name its files after the options.");
  if (!request.sentencepiece) return build_from_text(request);
  if (request.min_frequency > 1 || !request.from_vocab.empty() || !request.tokenization.subwords.model.empty() ||
      request.tokenization.needs_opennmt())
    throw UserError(
        "--sentencepiece chooses the tokens itself. Remove --min_frequency, --from_vocab and --tokenizer_config.");
  build_from_subwords(request, *request.sentencepiece);
}

}  // namespace nmt
