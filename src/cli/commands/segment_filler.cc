#include "cli/commands/segment_filler.h"

#include "segments/message_format.h"

namespace nmt {
namespace {

struct PartInWork {
  PartInWork(const BilingualFile& file, const FilePart& part, const Masker& of_model) {
    const SegmentRules rules{of_model.is_on(), variables_of_messages(of_model), /*is_message=*/true,
                             std::bind_front(&ClientWords::has_exact_match, &part.client)};
    for (const size_t place : part.places) {
      const OpenSegment& open = file.segments[place];
      std::optional<Segment> written;
      if (part.client.memory && !open.as_written.empty()) written.emplace(MarkedText{.text = open.as_written}, rules);
      is_as_written.push_back(written && written->is_whole_in_memory());
      segments.push_back(written && is_as_written.back() ? std::move(*written)
                                                         : Segment(open.source, rules, open.keeps_order));
      for (const std::string& line : segments.back().lines())
        lines.push_back({.line = open.line, .source = line, .context = open.context});
    }
  }

  std::vector<Segment> segments;
  std::vector<bool> is_as_written;
  std::vector<Example> lines;
};

std::vector<LineAnswer> translate_in_blocks(std::span<const Example> lines, const FilePart& part, TranslationJob& job) {
  std::vector<LineAnswer> answers;
  while (answers.size() < lines.size()) {
    const std::span rest = lines.subspan(answers.size());
    const std::span block = rest.first(std::min(rest.size(), job.lines_in_a_block()));
    for (const TranslatedLine& line : job.translate(block, part.options, part.client)) answers.push_back(line.answer());
  }
  return answers;
}

}  // namespace

std::vector<std::optional<Filling>> fill_segments(const BilingualFile& file, std::span<const FilePart> parts,
                                                  TranslationJob& job) {
  std::vector<PartInWork> work;
  int64_t lines = 0;
  for (const FilePart& part : parts)
    lines += std::ssize(work.emplace_back(file, part, job.trained().model.description().pipeline.masker).lines);
  job.show_progress(lines);
  std::vector<std::optional<Filling>> fillings(file.segments.size());
  for (size_t i = 0; i < parts.size(); ++i) {
    const std::vector<LineAnswer> answers = translate_in_blocks(work[i].lines, parts[i], job);
    std::span<const LineAnswer> rest = answers;
    for (size_t number = 0; const Segment& segment : work[i].segments) {
      Filling filling = segment.fill(rest.first(segment.lines().size()));
      filling.is_as_written = work[i].is_as_written[number];
      fillings[parts[i].places[number++]] = std::move(filling);
      rest = rest.subspan(segment.lines().size());
    }
  }
  return fillings;
}

}  // namespace nmt
