#include "text/vocabulary_edits.h"

#include <unicode/uscript.h>

#include <algorithm>
#include <unordered_set>

#include "base/error.h"
#include "base/log.h"
#include "base/progress_bar.h"
#include "base/random.h"
#include "base/units.h"
#include "base/utf8.h"
#include "text/plain_marks.h"
#include "text/protected_tokens.h"
#include "text/subword_model.h"

namespace nmt {
namespace {

using Piece = SubwordModel::Piece;
using Scripts = std::set<UScriptCode>;
using TokenSet = std::unordered_set<std::string>;

constexpr std::array kSideTexts = {&TextPair::source, &TextPair::target};
constexpr std::array kSideTokenizers = {&TextPipeline::source, &TextPipeline::target};

std::vector<std::string> characters_of(std::string_view text) {
  std::vector<std::string> characters;
  for (size_t start = 0, end = 0; start < text.size(); start = end) {
    if (utf8::next(text, end)) characters.emplace_back(text.substr(start, end - start));
  }
  return characters;
}

UScriptCode script_code(char32_t letter) {
  UErrorCode status = U_ZERO_ERROR;
  return uscript_getScript(static_cast<UChar32>(letter), &status);
}

// Those that have at least `share` of the letters.
Scripts scripts_of(const std::vector<std::string>& texts, double share) {
  std::map<UScriptCode, double> counts;
  double total = 0;
  for (const std::string& text : texts) {
    for (const char32_t letter : utf8::decode(text)) {
      const UScriptCode script = script_code(letter);
      if (script <= USCRIPT_INHERITED) continue;
      ++counts[script];
      ++total;
    }
  }
  Scripts scripts;
  for (const auto& [script, count] : counts) {
    if (count >= share * total) scripts.insert(script);
  }
  return scripts;
}

bool has_letter_of(const std::string& text, const Scripts& scripts) {
  return std::ranges::any_of(utf8::decode(text),
                             [&](char32_t letter) { return scripts.contains(script_code(letter)); });
}

// The characters that it can't write as one token each.
std::vector<std::string> missing_characters(const Tokenizer& tokenizer, const std::vector<std::string>& pieces) {
  std::string lost;
  for (const std::string& piece : pieces) {
    if (!tokenizer.has_piece(piece) && !tokenizer.is_added_token(piece)) lost += piece;
    if (piece.size() == 6 && piece.starts_with("<0x") && tokenizer.spells_in_bytes())
      lost += static_cast<char>(std::strtol(&piece[3], nullptr, 16));
  }
  return characters_of(lost);
}

std::array<std::vector<std::string>, 2> sample_sides(const PairSource& corpus) {
  constexpr size_t kMostPairs = 100'000;
  std::array<std::vector<std::string>, 2> sides;
  RandomStream random(0);
  uint64_t seen = 0;
  corpus([&](const TextPair& pair) {
    const uint64_t slot = random.reservoir_slot(seen++, kMostPairs);
    for (size_t side = 0; side < 2 && slot < kMostPairs; ++side) {
      if (slot == sides[side].size()) sides[side].emplace_back();
      sides[side][slot] = pair.*kSideTexts[side];
    }
  });
  return sides;
}

// Best first.
std::vector<Piece> learn_pieces(const Tokenizer& tokenizer, std::vector<std::string> lines, bool is_bpe,
                                int64_t count) {
  constexpr int64_t kSpecialPieces = 4;
  TokenSet alphabet;
  for (std::string& line : lines) {
    line = utf8::replace_all(tokenizer.normalize(line), kSpacer, " ");
    for (std::string& character : characters_of(line)) alphabet.insert(std::move(character));
  }
  // Some of what it learns is known already, or in another script.
  const int64_t size = count + count / 4 + std::ssize(alphabet) + kSpecialPieces + 1;
  std::vector<Piece> pieces = SubwordModel::parse(train_subwords_on(lines, {{"model_type", is_bpe ? "bpe" : "unigram"},
                                                                            {"vocab_size", std::to_string(size)},
                                                                            {"byte_fallback", "false"},
                                                                            {"character_coverage", "1.0"}}))
                                  .pieces;
  std::erase_if(pieces, [](const Piece& piece) { return piece.type != SubwordModel::PieceType::kNormal; });
  return pieces;
}

void add_substrings(const std::string& text, TokenSet& tokens) {
  for (size_t start = 0; start < text.size(); utf8::next(text, start)) {
    for (size_t end = start; end < text.size();) {
      utf8::next(text, end);
      tokens.insert(text.substr(start, end - start));
    }
  }
}

}  // namespace

PairSource pairs_of(std::vector<ParallelFiles> corpora) {
  return [corpora = std::move(corpora)](const PairVisitor& visit) {
    ProgressBar progress("Reading the text for the vocabulary", 0);
    for (const ParallelFiles& files : corpora) {
      PairReader reader(files);
      for (TextPair pair; reader.next(pair); progress.advance(1)) {
        const auto is_usable = [](const std::string& line) {
          return line.size() <= TextPipeline::kMostInputBytes && utf8::is_valid(line);
        };
        if (is_usable(pair.source) && is_usable(pair.target)) visit(pair);
      }
    }
  };
}

TokenizerFit measure_fit(const Tokenizer& tokenizer, const PairSource& corpus, std::string TextPair::* side) {
  TokenizerFit fit;
  corpus([&](const TextPair& pair) {
    const std::vector<std::string> pieces = tokenizer.split(pair.*side);
    const std::u32string letters = utf8::decode(pair.*side);
    fit.tokens += std::ssize(pieces);
    fit.unknown +=
        std::ranges::count_if(pieces, [&](const std::string& piece) { return !tokenizer.vocabulary().has(piece); });
    fit.words += std::ssize(utf8::split_on_space(letters));
    fit.characters += std::ssize(letters);
    fit.missing_characters += std::ssize(missing_characters(tokenizer, pieces));
  });
  return fit;
}

std::array<CharacterCounts, 2> count_characters(const PairSource& corpus) {
  std::array<CharacterCounts, 2> counts;
  corpus([&](const TextPair& pair) {
    for (size_t side = 0; side < 2; ++side) counts[side].add(pair.*kSideTexts[side]);
  });
  return counts;
}

bool lacks_characters(const TextPipeline& pipeline, const PairSource& corpus) {
  const auto [sources, targets] = count_characters(corpus);
  const auto is_unknown = [&](const std::string& each) {
    return !knows(pipeline.source, with_plain_marks(pipeline.source, each));
  };
  return std::ranges::any_of(sources.commonest_first(), is_unknown) ||
         !unwritable_characters(pipeline.target, targets).empty();
}

struct VocabularyEditor::SideEdit {
  std::vector<Piece> pieces;        // New in the model, or with a new score.
  std::vector<std::string> tokens;  // New in the vocabulary.
  std::optional<TokenSet> kept;     // Of both; by default all.

  void add(Piece piece) {
    tokens.push_back(piece.text);
    pieces.push_back(std::move(piece));
  }
};

VocabularyEditor::VocabularyEditor(TextPipeline& pipeline) : pipeline_(pipeline) {
  if (!pipeline.has_subwords()) {
    throw UserError(
        "this model has no SentencePiece model, so it has no subwords to change. Give it new vocabularies with "
        "--src_vocab and --tgt_vocab instead.");
  }
}

void VocabularyEditor::apply(std::array<SideEdit, 2> edits) {
  const bool is_one_model = pipeline_.source.subword_model() == pipeline_.target.subword_model();
  const bool is_one_vocabulary = pipeline_.source.vocabulary() == pipeline_.target.vocabulary();
  const auto edits_for = [&](size_t side, bool is_shared) {
    return std::span(edits).subspan(is_shared ? 0 : side, is_shared ? 2 : 1);
  };
  const auto is_dropped = [](const std::string& text, std::span<const SideEdit> all) {
    return std::ranges::all_of(all, [&](const SideEdit& edit) { return edit.kept && !edit.kept->contains(text); });
  };
  for (size_t side = 0; side < 2; ++side) {
    Tokenizer& tokenizer = pipeline_.*kSideTokenizers[side];
    SubwordModel model = SubwordModel::parse(tokenizer.subword_model());
    std::unordered_map<std::string, size_t> places;
    for (const Piece& piece : model.pieces) places.emplace(piece.text, places.size());
    for (const SideEdit& edit : edits_for(side, is_one_model)) {
      for (const Piece& piece : edit.pieces) {
        const auto [place, is_new] = places.emplace(piece.text, model.pieces.size());
        (is_new ? model.pieces.emplace_back() : model.pieces[place->second]) = piece;
      }
    }
    std::erase_if(model.pieces, [&](const Piece& piece) {
      return piece.type == SubwordModel::PieceType::kNormal && is_dropped(piece.text, edits_for(side, is_one_model));
    });
    std::vector<std::string> tokens = tokenizer.vocabulary().tokens();
    const auto relevant = edits_for(side, is_one_model || is_one_vocabulary);
    for (const SideEdit& edit : relevant) tokens.insert(tokens.end(), edit.tokens.begin(), edit.tokens.end());
    std::erase_if(tokens, [&](const std::string& token) { return is_dropped(token, relevant); });
    if (std::ssize(tokens) > kMaxVocabularySize)
      throw UserError("the vocabulary would have over {} tokens. Add fewer.", format_count(kMaxVocabularySize));
    tokenizer = tokenizer.with(model.serialize(), Vocabulary(tokens));
  }
}

void VocabularyEditor::add_tag(const std::string& token, std::vector<std::string> parts) {
  if (!parts.empty()) starts_[token] = {std::move(parts)};
  for (const auto side : kSideTokenizers) {
    Tokenizer& tokenizer = pipeline_.*side;
    if (tokenizer.rules() == nullptr) {
      tokenizer = protect(tokenizer, {&token, 1});
      continue;
    }
    PublishedRules rules = *tokenizer.rules();
    rules.added_tokens.insert(token);
    tokenizer = {tokenizer.subword_model(), "the checkpoint's subwords",
                 with_tokens(tokenizer.vocabulary(), {&token, 1}), rules};
  }
}

// The sources must keep them too, or the model couldn't tell 10³ from 103.
void VocabularyEditor::keep_characters_of_targets(const std::array<CharacterCounts, 2>& counts) {
  const bool is_one_model = pipeline_.source.subword_model() == pipeline_.target.subword_model();
  std::vector<std::string> kept = counts[1].commonest_first();
  std::erase_if(kept, [&](const std::string& each) { return !is_normalized_away(pipeline_.target, each); });
  if (kept.empty()) return;
  for (size_t side = 0; side < 2; ++side) {
    Tokenizer& tokenizer = pipeline_.*kSideTokenizers[side];
    SubwordModel model = SubwordModel::parse(tokenizer.subword_model());
    for (const std::string& character : kept) {
      if (is_one_model || counts[side].of(character) > 0) model.stop_normalizing(character);
    }
    tokenizer = tokenizer.with(model.serialize(), tokenizer.vocabulary());
  }
  log::info("The targets have {} that the model made plain so far, such as '{}'.",
            count_of(std::ssize(kept), "character"), kept.front());
}

void VocabularyEditor::add_characters(const PairSource& corpus) {
  const std::array<CharacterCounts, 2> counts = count_characters(corpus);
  const TextPipeline before = pipeline_;
  keep_characters_of_targets(counts);
  std::array<std::set<std::string>, 2> characters;
  std::array<std::set<std::string>, 2> unlisted;  // Marian's vocabularies lack some pieces of their models.
  corpus([&](const TextPair& pair) {
    for (size_t side = 0; side < 2; ++side) {
      const Tokenizer& tokenizer = pipeline_.*kSideTokenizers[side];
      // A source's mark is better read as the plain one that the model knows.
      const std::vector<std::string> pieces =
          tokenizer.split(side == 0 ? with_plain_marks(tokenizer, pair.source) : pair.target);
      for (std::string& character : missing_characters(tokenizer, pieces)) {
        if (static_cast<uint8_t>(character.front()) > ' ') characters[side].insert(std::move(character));
      }
      for (const std::string& piece : pieces) {
        if (!tokenizer.vocabulary().has(piece) && tokenizer.has_piece(piece)) unlisted[side].insert(piece);
      }
    }
  });
  int64_t unknown = 0;
  for (const std::string& each : characters[1]) unknown += knows(before.target, each) ? 0 : counts[1].of(each);
  std::array<SideEdit, 2> edits;
  for (size_t side = 0; side < 2; ++side) {
    const float score = SubwordModel::parse((pipeline_.*kSideTokenizers[side]).subword_model()).lowest_score();
    for (const std::string& character : characters[side]) {
      edits[side].add({character, score});
      const double share = knows(before.target, character) ? 0 : ratio(counts[1].of(character), unknown);
      starts_[character] = start_of_character(character, before.*kSideTokenizers[side], counts[1], share);
    }
    for (const std::string& piece : unlisted[side]) {
      edits[side].tokens.push_back(piece);
      starts_[piece] = {characters_of(piece)};
    }
  }
  log::info("The sources have {}, and the targets {}.", count_of(std::ssize(characters[0]), "missing character"),
            format_count(std::ssize(characters[1])));
  apply(std::move(edits));
}

namespace {

size_t side_with_more_tokens(const TextPipeline& pipeline, const std::array<std::vector<std::string>, 2>& lines) {
  std::array<size_t, 2> tokens{};
  for (size_t side = 0; side < 2; ++side) {
    for (const std::string& line : lines[side]) tokens[side] += (pipeline.*kSideTokenizers[side]).encode(line).size();
  }
  if (tokens[0] + tokens[1] == 0)
    throw UserError("the training text is blank, so there is nothing to learn. Check its files.");
  return tokens[1] > tokens[0] ? 1 : 0;
}

// Those that the other side lacks, if there are any, so that its text is split as before.
Scripts scripts_to_learn(const std::vector<std::string>& lines, const std::vector<std::string>& of_other_side) {
  constexpr double kShareOfAScript = 0.02;
  Scripts all = scripts_of(lines, kShareOfAScript);
  Scripts own;
  std::ranges::set_difference(all, scripts_of(of_other_side, kShareOfAScript), std::inserter(own, own.end()));
  if (!own.empty()) return own;
  log::info("Note: both sides have one script, so the new subwords change how all text in it is split.");
  return all;
}

// BPE makes a piece only of two others.
bool is_made_of_two(const std::string& piece, const std::function<bool(const std::string&)>& is_known) {
  for (size_t cut = 1; cut < piece.size(); ++cut) {
    if (is_known(piece.substr(0, cut)) && is_known(piece.substr(cut))) return true;
  }
  return false;
}

std::vector<std::string> tokens_replaced_by(const std::string& piece, const Tokenizer& tokenizer) {
  std::vector<std::string> parts = tokenizer.split(utf8::replace_all(piece, kSpacer, " "));
  if (!piece.starts_with(kSpacer) && parts.size() > 1 && parts.front() == kSpacer) parts.erase(parts.begin());
  return parts;
}

}  // namespace

void VocabularyEditor::add_subwords(const PairSource& corpus, int64_t count, std::optional<Side> wanted) {
  auto lines = sample_sides(corpus);
  const size_t side = wanted ? (wanted == Side::kTarget ? 1 : 0) : side_with_more_tokens(pipeline_, lines);
  const Scripts scripts = scripts_to_learn(lines[side], lines[1 - side]);
  const Tokenizer& tokenizer = pipeline_.*kSideTokenizers[side];
  const SubwordModel model = SubwordModel::parse(tokenizer.subword_model());
  if (!model.is_bpe() && !model.is_unigram())
    throw UserError("--add_subwords needs a bpe or unigram model, and this one splits into words or characters.");
  const float lowest = model.lowest_score();
  TokenSet added_characters;  // They have the lowest score so far, which would split their script badly.
  for (const Piece& piece : model.pieces) {
    if (piece.score == lowest && model.is_unigram()) added_characters.insert(piece.text);
  }
  std::array<SideEdit, 2> edits;
  TokenSet learnt;
  const auto is_known = [&](const std::string& text) { return learnt.contains(text) || tokenizer.has_piece(text); };
  for (Piece& piece : learn_pieces(tokenizer, std::move(lines[side]), model.is_bpe(), count)) {
    if (!has_letter_of(piece.text, scripts)) continue;
    piece.score = model.is_bpe() ? lowest - static_cast<float>(learnt.size() + 1) : std::max(piece.score, lowest);
    if (added_characters.contains(piece.text)) edits[side].add(piece);
    if (is_known(piece.text) || std::ssize(learnt) == count) continue;
    if (model.is_bpe() && !is_made_of_two(piece.text, is_known)) continue;
    starts_[piece.text].parts = tokens_replaced_by(piece.text, tokenizer);
    learnt.insert(piece.text);
    edits[side].add(std::move(piece));
  }
  log::info("Learnt {} subwords for the {}.", format_count(std::ssize(learnt)), side == 0 ? "sources" : "targets");
  apply(std::move(edits));
}

void VocabularyEditor::trim(const PairSource& corpus, const std::set<std::string>& kept_tags) {
  std::array<TokenSet, 2> used;
  corpus([&](const TextPair& pair) {
    for (size_t side = 0; side < 2; ++side) {
      const Tokenizer& tokenizer = pipeline_.*kSideTokenizers[side];
      const std::string& line = pair.*kSideTexts[side];
      for (std::string& piece : tokenizer.split(line)) used[side].insert(std::move(piece));
      if (!pipeline_.is_tag(tokenizer, first_word(line))) continue;
      for (const TokenId id : pipeline_.encode_masked(kSides[side], line, "", Purpose::kTraining).ids)
        used[side].insert(tokenizer.vocabulary().tokens()[id]);
    }
  });
  std::array<SideEdit, 2> edits;
  for (size_t side = 0; side < 2; ++side) {
    const Tokenizer& tokenizer = pipeline_.*kSideTokenizers[side];
    const SubwordModel model = SubwordModel::parse(tokenizer.subword_model());
    TokenSet& kept = edits[side].kept.emplace(used[side]);
    Scripts scripts = scripts_of({kept.begin(), kept.end()}, 0);
    scripts.insert({USCRIPT_COMMON, USCRIPT_INHERITED});
    for (const Piece& piece : model.pieces) {
      // BPE gets to a piece through some of its parts.
      if (model.is_bpe() && used[side].contains(piece.text)) add_substrings(piece.text, kept);
      if (piece.type != SubwordModel::PieceType::kNormal ||
          (characters_of(piece.text).size() == 1 && has_letter_of(piece.text, scripts)))
        kept.insert(piece.text);
    }
    kept.insert(kept_tags.begin(), kept_tags.end());
    for (const std::string& token : tokenizer.vocabulary().tokens()) {
      if (pipeline_.is_tag(tokenizer, token)) kept.insert(token);
    }
  }
  apply(std::move(edits));
}

}  // namespace nmt
