#include "fuzz/targets.h"

#include <fmt/ranges.h>

#include <fstream>
#include <functional>
#include <sstream>

#include "base/json.h"
#include "base/log.h"
#include "base/units.h"
#include "base/utf8.h"
#include "checkpoint/safetensors.h"
#include "checkpoint/store.h"
#include "cli/command_line.h"
#include "convert/exports.h"
#include "convert/huggingface/weight_files.h"
#include "convert/import.h"
#include "data/augmentation.h"
#include "data/corpus_cache.h"
#include "data/training_files.h"
#include "data/validation_set.h"
#include "fuzz/inputs.h"
#include "io/glossary_file.h"
#include "io/pair_reader.h"
#include "matches/translation_memory.h"
#include "report/metrics_log.h"
#include "run/train_state.h"
#include "scoring/references.h"
#include "support/saved_as.h"
#include "support/tiny_ctranslate2.h"
#include "support/tiny_huggingface.h"
#include "terms/glossary.h"
#include "terms/hint_drawer.h"
#include "text/pipeline_files.h"
#include "text/protected_tokens.h"
#include "text/sentences.h"
#include "text/subword_model.h"

namespace nmt::fuzz {
namespace {

const CacheIdentity kIdentity{.key = 1, .parts = 1, .source_vocabulary = 9, .target_vocabulary = 9};

// Archives, encodings, lines, columns, vocabularies, and the scorers' tokenizers.
void run_text(const std::string& bytes, const Path& folder) {
  const auto sides = divide(bytes, 2);
  const ParallelFiles files{put(folder / "source", sides[0]), put(folder / "target", sides[1])};
  may_refuse([&] { check_training_files({{.train_files = {files, {files.source}}}}); });
  may_refuse([&] { load_validation_sets({.eval_sets = {{{files.target}}}}); });
  may_refuse([&] {
    const Tokenizer tokenizer(Vocabulary::from_file(files.source));
    tokenizer.decode(tokenizer.encode(sides[1]));
  });
  const ScoringConfig scoring{static_cast<BleuTokenizer>(bytes.size() % static_cast<size_t>(BleuTokenizer::kMecab)),
                              bytes.size() % 2 == 0};
  const std::vector<std::string> lines = {sides[0].substr(0, 60)};
  TagScorer(std::vector<std::string>{"a"}).score(sides, sides);
  protect_in_model(bytes, sides);
  const References references({lines, lines});
  for (const std::string& scorer : kMetricNames)
    Metric(scorer, scoring).score(references.comparable(lines), references.all());
}

std::vector<std::string> text_examples(const Path& /*folder*/) {
  const std::string text = "\ufeffDie Größe, 3.5%\t猫 &amp; 😀\r\n\na\tb";
  return {text, as_gzip(text) + as_gzip(text), as_zstd(text) + kDivider + as_utf16(text), as_gzip(as_utf16(text, true)),
          std::string("<blank>\n<s>\n</s>\na\nb\n") + kDivider + "a b c\n"};
}

// YAML files, sizes and durations, and the command line.
void run_config(const std::string& bytes, const Path& folder) {
  may_refuse([&] {
    const Config config = load_config({.files = {put(folder / "config.yml", bytes)},
                                       .auto_config = bytes.size() % 2 == 0,
                                       .mixed_precision = bytes.size() % 3 == 0});
    config_to_yaml(config, config.model(), {}, kDefaultSeed);
  });
  parse_bytes(bytes);
  parse_seconds(bytes);
  parse_epochs(bytes);
  std::istringstream stream(bytes);
  std::vector<std::string> words{std::istream_iterator<std::string>(stream), {}};
  const Command train{"train", "", "", {option::flag("with_eval", "")}, [](Arguments&) { return Action(); }};
  words.insert(words.begin(), "nmt-train");
  may_refuse(
      [&] { load_config({.assignments = parse_command_line(words, {&train, 1}).arguments.sources.assignments}); });
}

std::vector<std::string> config_examples(const Path& /*folder*/) {
  const Config config = load_config({.assignments = {"data={train_features_file: [a, b], train_files_weights: [1, 2]}",
                                                     "data.subwords={source: {vocab_size: 90}, sampling: {alpha: 0.1}}",
                                                     "train={stages: [{epoch: 1.5}], memory_limit: 2GiB, max_time: 1h}",
                                                     "eval={steps: 2 epochs, early_stopping: {metric: bleu}}"},
                                     .auto_config = true});
  return {config_to_yaml(config, config.model(), {}, kDefaultSeed),
          "a: &a [1]\nb: *a",
          "1.5 GiB",
          "1h30m",
          "2 epochs",
          "--config a b --set train.max_step=3 --seed 4 train --with_eval",
          "autotune --predict --memory=11GiB",
          "bleu --predictions_file a --labels_file b --metric chrf++ --tokenize zh"};
}

// Each file of a checkpoint, and metrics.jsonl.
void run_checkpoint(const std::string& bytes, const Path& folder) {
  put(folder / "state.json", bytes);
  may_refuse([&] { state_from_json_text(open_checkpoint(folder).training_state, folder); });
  may_refuse([&] { state_from_json_text(bytes, folder); });
  may_refuse([&] {
    std::vector<float> values(2);
    SafetensorsReader(put(folder / kWeightsFile, bytes)).read({"a", {2}}, values);
  });
  may_refuse([&] { model_from_yaml(bytes); });
  const auto pieces = divide(bytes, 2);
  put(folder / "tokenizer.json", pieces[0]);
  put(folder / "shared_vocabulary.json", pieces[1]);
  may_refuse([&] { read_pipeline(folder); });
  put(folder / "metrics.jsonl", bytes);
  MetricsLog(folder).rewind(1, {"eval"});
}

std::vector<std::string> checkpoint_examples(const Path& folder) {
  const std::string training = to_json_text({.evaluations = {{1, {{"bleu", 2}}}}});
  write_checkpoint(folder, 1, training, [](const Path& checkpoint) {
    const Tokenizer tokenizer(Vocabulary({"a"}));
    write_pipeline({tokenizer, tokenizer}, checkpoint);
    SafetensorsWriter writer(checkpoint / kWeightsFile, {{"a", {2}}});
    writer.append(std::vector<float>{1, 2});
    writer.finish();
  });
  const auto saved = [&](const char* name) { return read_file(checkpoint_folder(folder, 1) / name); };
  std::vector<std::string> examples = {saved("state.json"),
                                       R"({"format_version": 1, "step": 1, "crc32": {}, "training": )" + training + "}",
                                       training,
                                       saved(kWeightsFile),
                                       model_to_yaml({}),
                                       saved("tokenizer.json") + kDivider + saved("shared_vocabulary.json"),
                                       Event{"eval", {{"step", int64_t{1}}}}.to_json()};
  remove_all(checkpoint_folder(folder, 1));
  return examples;
}

void run_cache(const std::string& bytes, const Path& folder) {
  const auto pieces = divide(bytes, 3);
  put(folder / "summary.json", pieces[0]);
  put(folder / "index.bin", pieces[1]);
  put(folder / "tokens.bin", pieces[2]);
  const auto cache = CorpusCache::open(folder, kIdentity);
  for (int64_t pair = 0; cache && pair < cache->summary().size(); ++pair) {
    if (std::ranges::max(cache->pair(pair).source) >= kIdentity.source_vocabulary) throw std::logic_error("a bad id");
  }
}

std::vector<std::string> cache_examples(const Path& folder) {
  CorpusCacheWriter writer(folder, kIdentity);
  writer.add({{3, 4}, {5}});
  writer.add({{6}, {7, 8}});
  writer.finish({.part_sizes = {2}, .longest = {2, 3}, .misalignments = {{}}});
  Json summary = parse_json(read_file(folder / "summary.json"));
  summary.erase("checksum");  // Which no mutation would get past.
  return {summary.dump() + kDivider + read_file(folder / "index.bin") + kDivider + read_file(folder / "tokens.bin")};
}

void read_all_pairs(const Path& file, const ReadOptions& options) {
  may_refuse([&] {
    PairReader reader({.source = file, .reading = options});
    for (TextPair pair; reader.next(pair);) {
      if ((pair.source + pair.target).find('\n') != std::string::npos) throw std::logic_error("a line break");
    }
  });
}

void run_tmx(const std::string& bytes, const Path& folder) {
  const Path file = put(folder / "memory.tmx", bytes);
  for (const ReadOptions& options : {ReadOptions{.placeholders = true}, ReadOptions{"de", "en"}})
    read_all_pairs(file, options);
}

std::vector<std::string> tmx_examples(const Path& /*folder*/) {
  return {
      R"(<?xml version="1.0" encoding="utf-16"?><!DOCTYPE tmx SYSTEM "tmx14.dtd" [<!ENTITY e "x"><!ENTITY f SYSTEM "f">]>
<tmx><header srclang="en-US"/><body><tu><tuv xml:lang="en-US"><seg>a <bpt i="1" x="1">&lt;b></bpt>&e;<ept i="1"/><ph>p<sub>s</sub></ph></seg></tuv>
<tuv lang="DE_de"><note>n</note><seg><it/><hi>b</hi><bpt i="2"/><![CDATA[c]]>&#10;<ept i="2"/></seg></tuv></tu>
<tu><tuv xml:lang="de-AT"><seg/></tuv></tu></body></tmx>)",
      R"(<xliff srcLang="en"><file target-language="de"><trans-unit><source>a<g id="1"><x/>b</g><bpt rid="2">c</bpt></source><target><pc id="1"><cp hex="1F"/></pc></target></trans-unit>
<unit translate="no"><segment/></unit><segment><source><sc id="1"/><ec startRef="1"/></source></segment></file></xliff>)",
      R"(<xliff><file source-language="en" target-language="de"><header><tag id="1"><ph name="br"/></tag></header><group>
<trans-unit m:para-id="1"><source/><seg-source><mrk mtype="seg" mid="1">{1>a&lt;1}<x id="1"/></mrk></seg-source>
<target state="final"><mrk mtype="seg" mid="1">b{2}<mrk mtype="x-sdl-deleted">c</mrk></mrk></target>
<sdl:seg-defs><sdl:seg id="1" conf="Translated"/></sdl:seg-defs></trans-unit><trans-unit><source>&</source></trans-unit>
</group><unit><segment><source>d</source><target>e</target></segment></unit></file></xliff>)"};
}

void run_po(const std::string& bytes, const Path& folder) { read_all_pairs(put(folder / "messages.po", bytes), {}); }

std::vector<std::string> po_examples(const Path& /*folder*/) {
  return {R"(msgid ""
msgstr "Language: sr@latin\nContent-Type: text/plain; charset=CP1251\n"
"Plural-Forms: nplurals=3; plural=n%10==1 && !(n>9) ? 0 : n<5 ? 1 : 2;\n"

#, c-format, range: 1..5
msgctxt "c"
msgid "a\t\x41"
msgid_plural "b\101"
msgstr[0] "c"
msgstr[1] "d" "e"

#, fuzzy
#~ msgid "f"
#~ msgstr "g"
)"};
}

void run_tables(const std::string& bytes, const Path& folder) {
  for (const char* name : {"pairs.csv", "pairs.tsv", "pairs.jsonl"}) {
    for (const ReadOptions& options :
         {ReadOptions{}, ReadOptions{"de", "en"}, {.source_column = "3", .target_column = "en"}}) {
      read_all_pairs(put(folder / name, bytes), options);
    }
  }
}

std::vector<std::string> tables_examples(const Path& /*folder*/) {
  return {"sep=;\r\nTitle;;\r\n;;\r\nid;en;Deutsch\r\n1;\"a;\"\"b\r\nc\";d\r\n", "a,\"b,c\"\n\"d\",e,\n",
          "No\tsrc_lang\tSource (en-US)\tdeu_Latn\n1\ten\t\"a\"\"\nb\"\tc\n",
          R"({"id": 1, "translation": {"de": "a\nb", "en": null}})"};
}

// Whatever the translation, it must come back with all of the source's placeholders.
void run_placeholders(const std::string& bytes, const Path& /*folder*/) {
  static const Masker kMasker({"markup", "printf", "braces", "urls"});
  const auto sides = divide(bytes, 2);
  kMasker.mask({sides[0], sides[1]});
  const MaskedLine source = kMasker.mask(sides[0]);
  const std::string translation = kMasker.unmask(source, sides[1]);
  for (const Placeholder& each : source.placeholders) {
    if (translation.find(each.in(sides[0])) == std::string::npos) throw std::logic_error("a placeholder is lost");
  }
  static const LineSplitter kSplitter(kMasker, {}, "en");
  const SplitLine split = kSplitter.into_sentences(sides[0]);
  if (split.join(split.sentences).size() + split.sentences.size() < sides[0].size())
    throw std::logic_error("text is lost");
  Augmentation augmentation({0.5, 0.5, 0.5, 1, 1, 1, 1, 1}, true, bytes.size());
  augmentation.renumber(
      augmentation.apply({source.text, sides[1]}, true, [&](uint64_t) { return TextPair{sides[1], sides[0]}; }));
}

std::vector<std::string> placeholders_examples(const Path& /*folder*/) {
  return {R"(<p>One <a href="x">%1$s</a>. Two {n} 12 ｟3｠www.a.de｟/3｠!</p>)" + std::string(kDivider) +
          "｟1｠ Eins｟2｠ ｟3/｠｟/2｠ 12."};
}

// A glossary in each format, and then its terms in a line, which is also a memory and a corpus.
void run_glossary(const std::string& bytes, const Path& folder) {
  const auto parts = divide(bytes, 2);
  const std::string& line = parts[1];
  for (const char* name : {"terms.csv", "terms.txt", "terms.tbx"}) {
    may_refuse([&] {
      const Glossary glossary(read_glossary(put(folder / name, parts[0]), {"en", "de"}), "en", "fi");
      size_t done = 0;
      for (const FoundTerm& term : glossary.find(line)) {
        if (term.begin < done || term.end > line.size()) throw std::logic_error("terms overlap");
        done = term.end;
      }
      glossary.missing(glossary.find(line), line);
    });
  }
  const std::vector<TextPair> pairs = {{parts[0], line}, {line, parts[0]}, {line, line}};
  TranslationMemory(pairs, {}).find(line + " a");
  if (!utf8::is_valid(bytes)) return;  // Training drops such a pair.
  RandomStream random(bytes.size());
  const HintDrawer drawer(pairs, 1);
  for (TextPair pair : pairs) {
    drawer.with_some_hints(pair, random);
    std::string match = pair.target;
    drawer.reword(pair, match, random);
  }
}

std::vector<std::string> glossary_examples(const Path& /*folder*/) {
  const std::string line = kDivider + std::string("Text-boxes <b>of</b> ｟1/｠ 京都 ประเทศไทย Gro\u0308ße");
  return {"id,English,German\n1,text box,Feld|Kasten\n2,京都,Kyoto" + line,
          "# OmegaT\nGröße\tsize\tnote\nไทย\tThai" + line,
          R"(<martif xml:lang="en"><termEntry><langSet xml:lang="en"><tig><term>of</term></tig></langSet>)"
          R"(<langSet xml:lang="de"><tig><term>von</term><termNote type="status">preferred</termNote></tig></langSet>)"
          "</termEntry></martif>" +
              line};
}

// A whole import, from model.bin, config.json and a vocabulary.
void run_ctranslate2(const std::string& bytes, const Path& folder) {
  const auto files = divide(bytes, 3);
  put(folder / "config.json", files[0]);
  put(folder / "shared_vocabulary.txt", files[1]);
  put(folder / "model.bin", files[2]);
  std::filesystem::remove_all(folder / "imported");
  may_refuse([&] { import_model({folder, folder / "imported"}); });
}

std::vector<std::string> ctranslate2_examples(const Path& folder) {
  std::vector<std::string> examples;
  for (const bool quantized : {true, false}) {
    write_tiny_ctranslate2(folder, quantized);
    examples.push_back(R"({"decoder_start_token": "</s>", "add_source_bos": true, "layer_norm_epsilon": 1e-6})" +
                       std::string(kDivider) + read_file(folder / "shared_vocabulary.txt") + kDivider +
                       read_file(folder / "model.bin"));
  }
  return examples;
}

// Each container of weights, and an index of shards.
void run_weights(const std::string& bytes, const Path& folder) {
  for (const char* name : {"pytorch_model.bin", "model.safetensors", "model.safetensors.index.json"}) {
    put(folder / name, bytes);
    may_refuse([&] {
      const hf::WeightFiles weights(folder);
      for (const std::string& tensor : weights.names()) weights.read(tensor);
    });
    std::filesystem::remove(folder / name);
  }
}

std::vector<std::string> weights_examples(const Path& /*folder*/) {
  const hf::PickledTensor view{"F32", "0", 6, 0, {2, 3}, {1, 2}};
  const std::string header =
      R"({"a": {"dtype": "BF16", "shape": [2], "data_offsets": [0, 4]}, "b": {"dtype": "F8_E4M3", "shape": [], "data_offsets": [4, 5]}})";
  return {torch_file(view, {1, 2, 3, 4, 5, 6}, true), torch_file(view, {1, 2, 3, 4, 5, 6}, false),
          little_endian(std::ssize(header), 8) + header + "12345",
          R"({"weight_map": {"a": "model.safetensors.index.json"}})"};
}

// A whole import, then its tokenizer, and the export back.
void run_huggingface(const std::string& bytes, const Path& folder) {
  const auto files = divide(bytes, 4);
  put(folder / "config.json", files[0]);
  put(folder / "tokenizer_config.json", files[1]);
  put(folder / "tokenizer.json", files[2]);
  put(folder / "model.safetensors", files[3]);
  SubwordModel::parse(bytes).serialize();
  std::filesystem::remove_all(folder / "imported");
  may_refuse([&] {
    import_model({folder, folder / "imported"});
    const Checkpoint checkpoint = open_checkpoint(folder / "imported");
    read_pipeline(checkpoint.folder).encode({files[1]}, {"deu_Latn"}, Purpose::kInference);
    export_checkpoint(checkpoint, ExportFormat::kHuggingFace, {}, Json::object(), folder / "imported/again");
  });
}

std::vector<std::string> huggingface_examples(const Path& folder) {
  return {fmt::to_string(fmt::join(tiny_huggingface(true, folder), kDivider)),
          fmt::to_string(fmt::join(tiny_huggingface(false, folder), kDivider))};
}

}  // namespace

const std::map<std::string, Target>& targets() {
  static const std::map<std::string, Target> kTargets = [] {
    std::map<std::string, Target> all = job_targets();
    all.merge(opennmt_targets());
    all.insert({{"text", {run_text, text_examples}},
                {"config", {run_config, config_examples}},
                {"checkpoint", {run_checkpoint, checkpoint_examples}},
                {"cache", {run_cache, cache_examples}},
                {"tmx", {run_tmx, tmx_examples}},
                {"po", {run_po, po_examples}},
                {"tables", {run_tables, tables_examples}},
                {"placeholders", {run_placeholders, placeholders_examples}},
                {"glossary", {run_glossary, glossary_examples}},
                {"ctranslate2", {run_ctranslate2, ctranslate2_examples}},
                {"weights", {run_weights, weights_examples}},
                {"huggingface", {run_huggingface, huggingface_examples}}});
    return all;
  }();
  return kTargets;
}

}  // namespace nmt::fuzz
