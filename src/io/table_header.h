#pragma once

#include <optional>
#include <span>

#include "io/parallel_files.h"
#include "io/table_rows.h"

namespace nmt {

// Which of a table's first rows holds the titles of its columns, if any does.
std::optional<size_t> find_header(std::span<const TableRow> rows, const ReadOptions& options);

}  // namespace nmt
