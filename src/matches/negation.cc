#include "matches/negation.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "base/utf8.h"
#include "matches/match_index.h"

namespace nmt {
namespace {

constexpr const char* kNegativeWords =
    "not no never cannot none nothing nobody neither nor without unless "       // English
    "nicht nichts nie niemals kein keine keinen keinem keiner keines ohne "     // German
    "niet niets nooit geen zonder inte ikke ej aldrig aldri utan uden uten "    // Dutch and Scandinavian
    "pas jamais rien aucun aucune sans non mai senza nessun nessuna "           // French and Italian
    "nunca nada sin ningún ninguna não sem nenhum nenhuma nu fără "             // Spanish, Portuguese and Romanian
    "ne není nije ni bez nigdy nikdy не нет ні немає няма без никогда ніколи "  // Slavic
    "ei eivät älä ilman nem nincs nélkül değil yok δεν μην όχι χωρίς "          // Other European languages
    "لا لم لن ليس بدون לא אין בלי नहीं मत बिना tidak bukan jangan tanpa không";  // Asian languages

// These are parts of words.
constexpr std::array kNegativeParts = {"n't",  "n’t",    "不",     "没", "沒", "无", "無", "未",
                                       "ない", "なかっ", "ません", "않", "없", "못", "ไม่"};

}  // namespace

int count_negations(std::string_view masked) {
  static const MatchWords kListed = words_to_match(kNegativeWords);
  static const std::unordered_set<uint32_t> kKeys(kListed.begin(), kListed.end());
  const auto is_negative = [](uint32_t word) { return kKeys.contains(word); };
  auto count = static_cast<int>(std::ranges::count_if(words_to_match(masked), is_negative));
  const std::string lowered = utf8::to_lower(masked);
  for (const std::string_view part : kNegativeParts) {
    for (size_t at = lowered.find(part); at != std::string::npos; at = lowered.find(part, at + part.size())) ++count;
  }
  return count;
}

}  // namespace nmt
