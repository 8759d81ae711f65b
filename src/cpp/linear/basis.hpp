// The fit on as many of some columns as are independent, earlier ones first.
#pragma once

#include <vector>

#include "base/heartbeat.hpp"
#include "linear/root.hpp"

namespace pyfastsub {

// A column that lies in the span of earlier ones.
struct Dependency {
  int column;
  Columns on;
};

struct Basis {
  static Basis of(const Root& root, const Columns& candidates, Heartbeat& heartbeat);

  int rank() const { return static_cast<int>(columns.size()); }
  bool is_complete() const { return !is_wide && dependencies.empty(); }

  Columns columns;
  double rss = 1;
  double largest_variance = 1;
  std::vector<Dependency> dependencies;
  bool is_wide = false;  // candidates were left once the columns could fit any y
};

}  // namespace pyfastsub
