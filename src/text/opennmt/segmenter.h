#pragma once

#include "text/opennmt/settings.h"
#include "text/opennmt/token.h"

namespace nmt::opennmt {

// Cuts a line into words, signs and placeholders, as the mode and the `segment_` options ask.
Tokens segment(std::string_view line, const Settings& settings);

}  // namespace nmt::opennmt
