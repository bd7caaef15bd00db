#include "base/files.h"

#include "support/scratch.h"

namespace nmt {
namespace {

TEST(Files, ErrorsGiveThePathAndTheReason) {
  const Scratch scratch;
  const Path file = scratch.write("file", "");
  EXPECT_THAT(refusal([&] { read_file(scratch.path() / "absent"); }),
              AllOf(HasSubstr("absent"), HasSubstr("No such file")));
  EXPECT_THAT(refusal([&] { make_directories(file / "run"); }),
              AllOf(HasSubstr("file/run"), HasSubstr("Not a directory")));
  EXPECT_THAT(refusal([&] { read_file(scratch.path()); }), HasSubstr("is a folder"));
}

}  // namespace
}  // namespace nmt
