#include "cli/commands/commands.h"
#include "cli/commands/given_text.h"

namespace nmt {

Command clean_command() {
  const auto prepare = [](Arguments& given) -> Action {
    check_text_options(given);
    given.require("output_dir");
    return [given] {
      clean_text(text_request("clean", given));
      return 0;
    };
  };
  return {"clean", "Copy a corpus without its noise, and list what is left out",
          "clean corpus.en corpus.de --output_dir cleaned",
          with_text_options(option::text("output_dir", "FOLDER", "A new folder"), {}), prepare};
}

}  // namespace nmt
