#include "linear/root.hpp"

#include <algorithm>
#include <utility>

#include "linear/householder.hpp"

namespace pyfastsub {

Root::Root(std::span<const double> values, int n_rows, double freedom)
    : values(values),
      n_rows(n_rows),
      freedom(freedom),
      response(static_cast<int>(values.size() / n_rows) - 1),
      dimension(static_cast<int>(std::min<double>(freedom, n_rows))),
      height(response + 1) {
  for (int line = 0; line < n_rows; ++line) {
    for (int index = 0; index <= response; ++index) {
      height[index] = row(line)[index] != 0 ? line + 1 : height[index];
    }
  }
  copy_column(response, y);
  constexpr std::size_t kMostCopied = 1 << 18;
  for (int index = 0; index < response && values.size() <= kMostCopied; ++index) {
    AlignedVector<double> column;
    copy_column(index, column);
    columns_.push_back(std::move(column));
  }
}

void Root::copy_column(int index, AlignedVector<double>& out) const {
  if (index < columns_.size()) {
    out = columns_[index];
    return;
  }
  out.assign(whole_blocks(n_rows), 0);
  for (int line = 0; line < height[index]; ++line) {
    out[line] = row(line)[index];
  }
}

}  // namespace pyfastsub
