#pragma once

#include <fmt/format.h>

#include "base/json.h"
#include "base/zip_file.h"
#include "checkpoint/safetensors.h"
#include "convert/huggingface/architecture.h"
#include "convert/huggingface/pickle.h"

// The files of Hugging Face's models, written by hand.
namespace nmt {

inline std::string little_endian(int64_t number, size_t bytes) {
  return {reinterpret_cast<const char*>(&number), bytes};
}
inline std::string pickled(const std::string& text) { return "X" + little_endian(std::ssize(text), 4) + text; }
inline std::string pickled(int64_t number) { return "J" + little_endian(number, 4); }

inline std::string pickled(const std::vector<int64_t>& numbers) {
  std::string bytes = "(";
  for (const int64_t number : numbers) bytes += pickled(number);
  return bytes + "t";
}

// As torch.save writes one view, named "a", of a float32 storage.
inline std::string torch_file(const hf::PickledTensor& view, const std::vector<float>& storage, bool is_legacy) {
  const std::string data(reinterpret_cast<const char*>(storage.data()), storage.size() * sizeof(float));
  const std::string state =
      "\x80\x02"
      "ccollections\nOrderedDict\nq\x01)R(" +
      pickled("a") + "ctorch._utils\n_rebuild_tensor_v2\n((" + pickled("storage") + "ctorch\nFloatStorage\n" +
      pickled(view.storage) + pickled("cpu") + pickled(view.storage_size) + (is_legacy ? "NtQ" : "tQ") +
      pickled(view.offset) + pickled(view.shape) + pickled(view.strides) + "\x89h\x01)RtRu.";
  if (!is_legacy) return zip_bytes({{"archive/data.pkl", state}, {"archive/data/" + view.storage, data}});
  return "\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19." + pickled(1001) + ".}." + state + "]" +
         pickled(view.storage) + "a." + little_endian(std::ssize(storage), 8) + data;
}

// config.json, tokenizer_config.json, tokenizer.json and model.safetensors of a T5 or an NLLB.
inline std::vector<std::string> tiny_huggingface(bool is_t5, const Path& scratch) {
  const std::string config =
      is_t5
          ? R"({"model_type": "t5", "d_model": 4, "d_kv": 2, "d_ff": 1, "num_layers": 1, "num_heads": 1, "num_beams": 2,
          "relative_attention_num_buckets": 4, "task_specific_params": {"translation_en_to_de": {"prefix": "a"}}})"
          : R"({"model_type": "m2m_100", "d_model": 4, "encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 1, "decoder_ffn_dim": 1,
          "encoder_attention_heads": 1, "decoder_attention_heads": 1, "max_position_embeddings": 4, "forced_bos_token_id": 7})";
  const std::string tokenizer =
      is_t5
          ? R"({"model": {"vocab": [["<pad>", 0], ["</s>", 0], ["<unk>", 0], ["▁", -1], ["a", -2], ["▁a", -2.5], ["<2de>", 0]]}})"
          : R"({"model": {"vocab": {"<s>": 0, "<pad>": 1, "</s>": 2, "<unk>": 3, "▁a": 4, "▁": 5, "a": 6}, "merges": [["▁", "a"], "a a"]},
          "added_tokens": [{"id": 7, "content": "deu_Latn"}], "normalizer": {"normalizers": [{"precompiled_charsmap": ""}]}})";
  const ModelSpec model = hf::spec_of(hf::with_defaults(parse_json(config)));
  const Family family = is_t5 ? Family::kT5 : Family::kM2m100;
  std::vector<ArrayInfo> arrays = {{hf::TableNames(family).shared, {9, 4}}};
  for (TensorSpec& tensor : tensors_of(model, {})) {
    if (tensor.vocabulary || tensor.is_constant) continue;
    const std::vector<std::string> names = hf::names_of(tensor, model, family);
    tensor.shape[0] /= std::ssize(names);
    for (const std::string& name : names) arrays.push_back({name, tensor.shape});
  }
  SafetensorsWriter writer(scratch / "tiny", arrays);
  for (const ArrayInfo& array : arrays) writer.append(std::vector<float>(array.size(), 0.5F));
  writer.finish();
  return {
      config,
      R"({"tgt_lang": "de", "added_tokens_decoder": {"8": {"content": "<mask>"}}, "additional_special_tokens": ["<mask>"]})",
      tokenizer, read_file(scratch / "tiny")};
}

}  // namespace nmt
