#include "scoring/mecab.h"

#include <dlfcn.h>

#include <mutex>

#include "base/error.h"
#include "base/nearest_name.h"

namespace nmt {
namespace {

// The start of mecab_dictionary_info_t.
struct MecabDictionary {
  const char* file;
  const char* charset;
  unsigned words;
};

struct Mecab {
  Mecab() {
    constexpr unsigned kWordsOfIpadic = 392'126;  // Debian's has one more.
    tagger = function<void*(const char*)>("mecab_new2")("-Owakati");
    if (tagger == nullptr) refuse("MeCab finds no dictionary");
    const MecabDictionary* dictionary = function<const MecabDictionary*(void*)>("mecab_dictionary_info")(tagger);
    if (dictionary->words - kWordsOfIpadic > 1 || !ascii_lowercase(dictionary->charset).starts_with("utf"))
      refuse(fmt::format("MeCab's dictionary, '{}', is another", dictionary->file));
  }

  [[noreturn]] static void refuse(const std::string& cause) {
    throw UserError(
        "the tokenizer ja-mecab needs MeCab with the IPA dictionary in UTF-8, but {}. Run 'apt install libmecab2 "
        "mecab-ipadic-utf8', or use the tokenizer char.",
        cause);
  }

  template <typename Function>
  Function* function(const char* name) const {
    void* found = library != nullptr ? dlsym(library, name) : nullptr;
    if (found == nullptr) refuse("libmecab.so.2 is not installed");
    return reinterpret_cast<Function*>(found);
  }

  static const Mecab& loaded() {
    static const Mecab kOnly;
    return kOnly;
  }

  void* library = dlopen("libmecab.so.2", RTLD_NOW);
  void* tagger = nullptr;
};

}  // namespace

std::string split_with_mecab(const std::string& line) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  const Mecab& mecab = Mecab::loaded();
  const char* words = mecab.function<const char*(void*, const char*)>("mecab_sparse_tostr")(mecab.tagger, line.c_str());
  if (words == nullptr) throw UserError("MeCab can't split a line of {} bytes. Shorten it.", line.size());
  return words;
}

std::string mecab_version() { return Mecab::loaded().function<const char*()>("mecab_version")(); }

}  // namespace nmt
