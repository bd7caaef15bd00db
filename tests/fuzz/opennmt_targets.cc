// The targets for the files of an OpenNMT-tf project.

#include "base/utf8.h"
#include "config/config.h"
#include "convert/opennmt_tf/tensor_bundle.h"
#include "fuzz/inputs.h"
#include "fuzz/targets.h"
#include "support/tensor_bundles.h"
#include "text/opennmt/opennmt_tokenizer.h"

namespace nmt::fuzz {
namespace {

// The first part is tried as an index, and as the block of one, since no mutation passes a checksum.
void run_bundle(const std::string& bytes, const Path& folder) {
  const auto files = divide(bytes, 2);
  put(folder / "ckpt-1.data-00000-of-00001", files[1]);
  for (const std::string& index : {files[0], bundles::index_of(files[0])}) {
    put(folder / "ckpt-1.index", index);
    may_refuse([&] {
      const tf::TensorBundle bundle(folder / "ckpt-1");
      for (const auto& entry : bundle.entries()) {
        may_refuse([&] { bundle.read_floats(entry.first); });
        may_refuse([&] { bundle.read_integer(entry.first); });
      }
    });
  }
}

std::vector<std::string> bundle_examples(const Path& /*folder*/) {
  std::string data;
  const std::string block = bundles::block_of({{"", bundles::header()},
                                               {"model/a", bundles::entry({2, 1}, {1, 2}, data)},
                                               {"model/b", bundles::entry({}, {3}, data)}});
  return {block + kDivider + data, bundles::index_of(block) + kDivider + data};
}

void run_model_file(const std::string& bytes, const Path& folder) {
  may_refuse([&] { load_config({.model_file = put(folder / "model.py", bytes)}).model(); });
}

std::vector<std::string> model_file_examples(const Path& /*folder*/) {
  return {R"(import opennmt as onmt
WIDTH = 2 ** 3 * (4 - -1) // 5
@register_model_in_catalog
class Mine(onmt.models.Transformer):
    """A model."""
    def __init__(self, rate=1e-1, **kwargs):
        words = onmt.inputters.WordEmbedder(embedding_size=WIDTH)
        super(Mine, self).__init__(words, words, (2, 1), WIDTH, dropout=rate, pre_norm=False, \
            ffn_activation=tf.nn.gelu, share_embeddings=onmt.models.EmbeddingsSharingLevel.ALL,  # all
            position_encoder_class=None, maximum_relative_position=8)
    def auto_config(self, num_replicas=1) -> dict:
        return merge_dict(super().auto_config(), {'params': {"beam_width": 2}, "eval": {"scorers": ["bleu"]}})
def model(): return Mine(rate=0.2)
if __name__ == "__main__": print(model)
)",
          "from opennmt.models import catalog\nmodel = lambda: catalog.get_model_from_catalog('TransformerTiny')"};
}

// The parts are the options, the merges, the restricted vocabulary and the text.
void run_opennmt_tokenizer(const std::string& bytes, const Path& /*folder*/) {
  const auto parts = divide(bytes, 4);
  opennmt::Description description{parse_json(parts[0]),
                                   {{opennmt::kBpeFile, parts[1]}, {opennmt::kRestrictionFile, parts[2]}}};
  if (!description.options.is_object()) description.options = Json::object();
  std::erase_if(description.files, [](const auto& file) { return file.second.empty(); });
  may_refuse([&] {
    const opennmt::Tokenizer tokenizer(description, "tokenizer");
    const std::string line = log::escape_controls(parts[3]);  // Lines have been decoded before.
    tokenizer.join(tokenizer.split(line));
    tokenizer.join(divide(utf8::replace_all(line, " ", kDivider), 30));
  });
}

std::vector<std::string> opennmt_tokenizer_examples(const Path& /*folder*/) {
  const auto example = [](const std::string& options, const std::string& merges, const std::string& words) {
    return options + kDivider + merges + kDivider + words + kDivider +
           "The THE İẞ the￭ ￭s 1,000.5-a 測試 é\u0301 ｟a b：c｠d ％0020 ▁x ｟mrk_case_modifier_C｠ ij "
           "｟mrk_begin_case_region_U｠ σ";
  };
  return {
      example(
          R"({"mode": "aggressive", "joiner_annotate": true, "case_markup": true, "soft_case_regions": true, "lang": "nl"})",
          "#version: 0.2\nt h\nth e</w>\n", "th￭ 5\ne 9\n"),
      example(
          R"({"mode": "conservative", "spacer_annotate": true, "preserve_placeholders": true, "segment_alphabet": ["Han"]})",
          "v3;true;true;true;<w>;</w>\n<w> t\n<w>t h\n", ""),
      example(
          R"({"mode": "space", "support_prior_joiners": true, "joiner_annotate": true, "joiner_new": true, "joiner": "@@"})",
          "t h\ne </w>\n", ""),
      example(R"({"mode": "char", "with_separators": true, "no_substitution": true, "allow_isolated_marks": true})", "",
              "")};
}

}  // namespace

std::map<std::string, Target> opennmt_targets() {
  return {{"bundle", {run_bundle, bundle_examples}},
          {"model_file", {run_model_file, model_file_examples}},
          {"opennmt_tokenizer", {run_opennmt_tokenizer, opennmt_tokenizer_examples}}};
}

}  // namespace nmt::fuzz
