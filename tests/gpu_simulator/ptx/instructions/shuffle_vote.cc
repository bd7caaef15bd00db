// What lanes tell each other. The last operand is the mask of members, who have all arrived.
#include "ptx/instructions/families.h"

namespace ptx {
namespace {

enum Shuffle : uint8_t { kFromBelow, kFromAbove, kButterfly, kIndex };
enum Vote : uint8_t { kAll, kAny, kUniform, kBallot };

// The operands are the result, perhaps a predicate for "in range", the value, the lane or distance, and the bounds.
// A GPU leaves undefined what is read from a lane that takes no part. Here it is poison.
void shuffle(Warp& warp, const Instruction& instruction, Mask lanes) {
  const int first = instruction.count;
  const Register values = warp.copy_of(instruction[first]);
  const uint64_t* distances = warp.values(instruction[first + 1]);
  const uint64_t* bounds = warp.values(instruction[first + 2]);
  uint64_t* results = warp.values(instruction[0]);
  const uint8_t mode = instruction.variant;
  Mask in_range = 0;
  for_lanes(lanes, [&](int lane) {
    const int distance = distances[lane] & 31, segment = bounds[lane] >> 8 & 31;
    const int limit = (lane & segment) | (bounds[lane] & 31 & ~segment);
    const int wanted = mode == kFromBelow   ? lane - distance
                       : mode == kFromAbove ? lane + distance
                       : mode == kButterfly ? lane ^ distance
                                            : (lane & segment) | (distance & ~segment);
    const bool is_in_range = mode == kFromBelow ? wanted >= limit : wanted <= limit;
    const int source = is_in_range ? wanted : lane;
    results[lane] = has_lane(lanes, source) ? values.lanes[source] : ~uint64_t{0};
    in_range |= Mask{is_in_range} << lane;
  });
  if (first == 2) warp.set_predicate(instruction[1], lanes, in_range);
}

void vote(Warp& warp, const Instruction& instruction, Mask lanes) {
  const Mask all_votes = warp.predicate(instruction[1]);
  Mask outcomes = 0;
  for_lanes(lanes, [&](int lane) {
    const Mask members = warp.values(instruction[2])[lane] & lanes;
    const Mask votes = all_votes & members;
    if (instruction.variant == kBallot) warp.values(instruction[0])[lane] = votes;
    const bool outcome =
        instruction.variant == kAny ? votes != 0 : votes == members || (instruction.variant == kUniform && votes == 0);
    outcomes |= Mask{outcome} << lane;
  });
  if (instruction.variant != kBallot) warp.set_predicate(instruction[0], lanes, outcomes);
}

void active_mask(Warp& warp, const Instruction& instruction, Mask lanes) {
  for_lanes(lanes, [&](int lane) { warp.values(instruction[0])[lane] = lanes; });
}

}  // namespace

bool decode_shuffle_vote(Form& form) {
  Instruction& instruction = form.instruction;
  if (form.opcode == "activemask") {
    form.use(active_mask, "r");
  } else if (form.opcode == "shfl" && form.take("sync")) {
    const std::string_view mode = form.take_one_of({"up", "down", "bfly", "idx"});
    instruction.variant = mode == "up"     ? kFromBelow
                          : mode == "down" ? kFromAbove
                          : mode == "bfly" ? kButterfly
                                           : kIndex;
    instruction.count = form.shape.starts_with("rp") ? 2 : 1;
    instruction.flow = Flow::kMembers;
    form.use(shuffle, instruction.count == 2 ? "rprrrr" : "rrrrr");
  } else if (form.opcode == "vote" && form.take("sync")) {
    const std::string_view mode = form.take_one_of({"all", "any", "uni", "ballot"});
    instruction.variant = mode == "all" ? kAll : mode == "any" ? kAny : mode == "uni" ? kUniform : kBallot;
    instruction.flow = Flow::kMembers;
    form.use(vote, mode == "ballot" ? "rpr" : "ppr");
  } else {
    return false;
  }
  form.take_type();
  return true;
}

}  // namespace ptx
