#include "convert/import.h"

#include "checkpoint/saved_model.h"
#include "support/scratch.h"
#include "support/tiny_ctranslate2.h"
#include "text/pipeline_files.h"

namespace nmt {
namespace {

TEST(Import, PutsAnOldQuantizedModelsRowsInOurOrder) {
  const Scratch scratch;
  write_tiny_ctranslate2(scratch.path(), /*quantized=*/true);
  import_model({scratch.path(), scratch.path() / "out"});
  const Checkpoint checkpoint = open_checkpoint(scratch.path() / "out");
  EXPECT_THAT(read_pipeline(checkpoint.folder).target.vocabulary().tokens(),
              ElementsAre("<blank>", "<s>", "</s>", "a", "b", "<unk>"));
  EXPECT_EQ(read_model_spec(checkpoint).share_embeddings, EmbeddingSharing::kAll);
  const std::vector<float> table = SavedWeights({&checkpoint, 1}).read({"embeddings/shared/weight", {6, 4}});
  EXPECT_THAT((std::vector{table[0], table[4], table[8], table[12], table[16], table[20]}),
              ElementsAre(0, 1, 3, 1.5, 0.75, 0.5));
  EXPECT_THAT(refusal([&] { import_model({scratch.path(), scratch.path() / "out"}); }), HasSubstr("already holds"));
}

TEST(Import, RefusesAModelThatIsCutAnywhere) {
  const Scratch scratch;
  write_tiny_ctranslate2(scratch.path(), /*quantized=*/false);
  const std::string whole = read_file(scratch.path() / "model.bin");
  for (size_t size = 0; size < whole.size(); size += 7) {
    scratch.write("model.bin", whole.substr(0, size));
    EXPECT_THAT(refusal([&] { import_model({scratch.path(), scratch.path() / "out"}); }), HasSubstr("damaged")) << size;
  }
  EXPECT_FALSE(exists(scratch.path() / "out"));
}

TEST(Import, RefusesAModelWithoutHeads) {
  const Scratch scratch;
  write_tiny_ctranslate2(scratch.path(), /*quantized=*/false, /*heads=*/0);
  EXPECT_THAT(refusal([&] { import_model({scratch.path(), scratch.path() / "out"}); }),
              HasSubstr("no attention heads"));
}

}  // namespace
}  // namespace nmt
