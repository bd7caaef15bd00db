#include "text/tokenizer.h"

#include <fmt/ranges.h>
#include <sentencepiece_processor.h>

#include <algorithm>
#include <future>
#include <mutex>
#include <thread>

#include "base/error.h"
#include "base/utf8.h"

namespace nmt {
namespace {

RandomStream& draws_of_this_thread() {
  thread_local RandomStream random(kDefaultSeed);
  return random;
}

}  // namespace

opennmt::Description OpenNmtConfig::read() const {
  opennmt::Description description{options};
  for (const auto& [option, path] : files) description.files[option] = read_file(path, kMaxVocabularyBytes);
  return description;
}

Tokenizer::Tokenizer(std::string subword_model, const Path& origin, std::optional<Vocabulary> vocabulary,
                     std::optional<PublishedRules> rules)
    : subword_model_(std::move(subword_model)), processor_(std::make_shared<sentencepiece::SentencePieceProcessor>()) {
  if (!processor_->LoadFromSerializedProto(subword_model_).ok()) {
    throw UserError("'{}' is not a SentencePiece model. Name the .model file, not the .vocab file.", origin.string());
  }
  std::vector<std::string> pieces;
  for (int piece = 0; piece < processor_->GetPieceSize(); ++piece) {
    if (!processor_->IsControl(piece) && !processor_->IsUnknown(piece)) pieces.push_back(processor_->IdToPiece(piece));
  }
  vocabulary_ = vocabulary ? std::move(*vocabulary) : Vocabulary(pieces);
  for (int piece = 0; piece < processor_->GetPieceSize(); ++piece) {
    token_of_piece_.push_back(vocabulary_.id(processor_->IdToPiece(piece)));
  }
  if (!rules) return;
  std::erase_if(rules->added_tokens, [&](const std::string& token) { return !vocabulary_.has(token); });
  splitter_ = std::make_shared<PublishedSplitter>(std::move(*rules), *processor_, subword_model_);
}

Tokenizer Tokenizer::with(std::string subword_model, Vocabulary vocabulary) const {
  Tokenizer changed = subword_model.empty()
                          ? Tokenizer(std::move(vocabulary))
                          : Tokenizer(std::move(subword_model), "the changed subwords", std::move(vocabulary),
                                      splitter_ ? std::optional(*rules()) : std::nullopt);
  changed.spells_tags_out_ = spells_tags_out_;
  changed.opennmt_ = opennmt_;
  return changed;
}

// Debian 12's SentencePiece has no Normalize(), but the pieces spell the normalized text.
std::string Tokenizer::normalize(std::string_view line) const {
  std::string text;
  for (const std::string& piece : processor_->EncodeAsPieces({line.data(), line.size()})) {
    const bool is_byte = processor_->IsByte(processor_->PieceToId(piece));  // Such as <0xE2>.
    text += is_byte ? std::string(1, static_cast<char>(std::stoi(piece.substr(1), nullptr, 16))) : piece;
  }
  return text;
}

TokenIds Tokenizer::encode(std::string_view line) const {
  TokenIds ids;
  if (utf8::is_blank(line)) return ids;
  if (processor_ && !splitter_) {
    const auto status = processor_->Encode({line.data(), line.size()}, &ids);
    if (!status.ok()) throw RunError("SentencePiece could not split a line: {}", status.ToString());
    for (TokenId& id : ids) id = token_of_piece_[id];
    if (std::ranges::count(ids, vocabulary_.unknown_id()) == 0) return ids;
    ids.clear();  // A vocabulary for both languages may know a letter that this model doesn't.
  }
  for (const std::string& word : split(line)) ids.push_back(vocabulary_.id(word));
  return ids;
}

std::vector<std::string> Tokenizer::split(std::string_view line) const {
  if (opennmt_) return opennmt_->split(line);
  if (splitter_) return splitter_->split(line);
  if (processor_) return processor_->EncodeAsPieces({line.data(), line.size()});
  constexpr std::string_view kSeparators = " \t\r\v\f";
  std::vector<std::string> words;
  for (size_t start = line.find_first_not_of(kSeparators); start != std::string_view::npos;) {
    const size_t end = line.find_first_of(kSeparators, start);
    words.emplace_back(line.substr(start, end - start));
    start = line.find_first_not_of(kSeparators, end);
  }
  return words;
}

std::vector<std::string> Tokenizer::split(std::string_view line, const SubwordSampling& sampling) const {
  const opennmt::Draws draws{&draws_of_this_thread(), sampling.bpe_dropout, sampling.nbest_size, sampling.alpha};
  return opennmt_->split(line, &draws);
}

bool Tokenizer::has_piece(const std::string& token) const {
  return processor_ && !processor_->IsUnknown(processor_->PieceToId(token));
}

TokenIds Tokenizer::resample(std::span<const TokenId> ids, const SubwordSampling& sampling) const {
  const auto would_be_lost = [&](TokenId id) {
    return id == vocabulary_.unknown_id() || is_added_token(vocabulary_.tokens()[id]);
  };
  if (std::ranges::any_of(ids, would_be_lost)) return {ids.begin(), ids.end()};
  TokenIds sampled;
  if (opennmt_) {
    for (const std::string& token : split(decode(ids), sampling)) sampled.push_back(vocabulary_.id(token));
    return sampled;
  }
  const auto status = processor_->SampleEncode(decode(ids), static_cast<int>(sampling.nbest_size),
                                               static_cast<float>(sampling.alpha), &sampled);
  if (!status.ok()) {
    throw UserError("subword sampling needs a bpe or unigram model. Turn it off. SentencePiece says: {}",
                    status.ToString());
  }
  for (TokenId& id : sampled) id = token_of_piece_[id];
  return sampled;
}

std::string Tokenizer::decode(std::span<const TokenId> ids) const {
  std::vector<std::string> tokens;
  for (const TokenId id : ids) tokens.push_back(vocabulary_.tokens().at(id));
  return join(tokens);
}

std::string Tokenizer::join(const std::vector<std::string>& tokens) const {
  if (!processor_ && !opennmt_) return fmt::format("{}", fmt::join(tokens, " "));
  std::string text = opennmt_ ? opennmt_->join(tokens) : "";
  if (processor_) {
    const auto status = processor_->Decode(tokens, &text);
    if (!status.ok()) throw RunError("SentencePiece could not join a line: {}", status.ToString());
    // SentencePiece leaves a piece that it doesn't know as it is, and a vocabulary may have many of those.
    if (text.find(kSpacer) != std::string::npos) text = utf8::trim(utf8::replace_all(text, kSpacer, " "));
  }
  // Byte pieces and escapes let a model spell a line break.
  std::ranges::replace_if(text, [](char letter) { return letter == '\n' || letter == '\r'; }, ' ');
  return text;
}

// SentencePiece has a generator for each thread, which takes the one global seed when that thread first draws.
void with_sampling_seed(uint64_t seed, const std::function<void()>& work) {
  static std::mutex seed_mutex;
  const std::scoped_lock lock(seed_mutex);
  sentencepiece::SetRandomGeneratorSeed(seed % INT32_MAX);
  std::packaged_task<void()> task([&] {
    draws_of_this_thread() = RandomStream(seed);
    work();
  });
  auto outcome = task.get_future();
  std::thread(std::move(task)).join();
  outcome.get();
}

}  // namespace nmt
