#include "stepwise/sweep.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace pyfastsub {
namespace {

using Vector = std::vector<double>;

double dot(const Vector& left, const Vector& right, int count) {
  return std::transform_reduce(left.begin(), left.begin() + count, right.begin(), 0.0);
}

void subtract(Vector& target, double multiple, const Vector& source) {
  std::ranges::transform(target, source, target.begin(),
                         [&](double old, double entry) { return old - (multiple * entry); });
}

}  // namespace

Sweep::Sweep(const Root& root, double smallest_square, bool reversible)
    : root_(root),
      reversible_(reversible),
      smallest_square_(smallest_square),
      coefficients_(root.response),
      pivot_(root.n_rows),
      residual_(root.n_rows) {
  restart();
}

void Sweep::restart() {
  const int count = root_.response + 1;
  columns_.clear();
  vectors_.reset(root_.n_rows, count);
  lines_.reset(kLines, count);
  std::fill_n(lines_[kOutside], root_.response, 1);
  for (int row = 0; row < root_.n_rows; ++row) {
    std::copy_n(root_.row(row), count, vectors_[row]);
  }
  loops_.deflate(vectors_,
                 {pivot_.data(), multiples(), root_.y.data(), lines_[kSquares], lines_[kInners]});
}

// Sets the pivot to the column's vector, and the multiples to each vector's slope on it.
void Sweep::project_on(int column) {
  for (int row = 0; row < vectors_.rows(); ++row) {
    pivot_[row] = vectors_[row][column];
    residual_[row] = pivot_[row] / squares()[column];
  }
  loops_.inner_products(vectors_, residual_.data(), multiples());
}

// A residual becomes a dual, or the reverse, on division by its square.
void Sweep::eliminate(int column) {
  multiples()[column] = 0;
  for (int row = 0; row < vectors_.rows(); ++row) {
    residual_[row] = vectors_[row][root_.response] - (pivot_[row] * multiples()[root_.response]);
    vectors_[row][column] /= squares()[column];
  }
  loops_.deflate(vectors_,
                 {pivot_.data(), multiples(), residual_.data(), lines_[kSquares], lines_[kInners]});
  lines_[kOutside][column] = 1 - outside()[column];
  work_ += ((1.2 * vectors_.rows()) + (0.5 * size())) * vectors_.stride();
}

bool Sweep::add(int column) {
  if (squares()[column] <= smallest_square_ || size() >= root_.dimension) {
    return false;
  }
  project_on(column);
  if (reversible_) {
    Vector& on_entering = coefficients_[column];
    on_entering.assign(multiples(), multiples() + lines_.stride());
    for (const int inside : columns_) {
      const double overlap = coefficients_[inside][column];
      loops_.subtract_multiple(coefficients_[inside].data(), overlap, on_entering.data(),
                               lines_.columns());
      multiples()[inside] = overlap / squares()[column];
    }
  }
  eliminate(column);
  columns_.push_back(column);
  return true;
}

void Sweep::remove(int column) {
  std::erase(columns_, column);
  // Undoing a near-dependency would cancel most digits of the other duals.
  constexpr double kLargestSafeVariance = 1e12;
  if (squares()[column] > kLargestSafeVariance) {
    const Columns staying = std::move(columns_);
    restart();
    for (const int inside : staying) {
      add(inside);
    }
    return;
  }
  project_on(column);
  const Vector& on_leaving = coefficients_[column];
  for (const int inside : columns_) {
    const double overlap = multiples()[inside];
    loops_.subtract_multiple(coefficients_[inside].data(), overlap, on_leaving.data(),
                             lines_.columns());
    coefficients_[inside][column] = -overlap;
  }
  const double precision = 1 / squares()[column];
  for (int other = 0; other <= root_.response; ++other) {
    if (other == root_.response || !holds(other)) {
      multiples()[other] = -on_leaving[other] * precision;
    }
  }
  eliminate(column);
}

// The column's vector, followed by its inner products with y and with the aliased columns.
Vector Sweep::extended_vector(int column, const Columns& aliased) const {
  Vector vector(vectors_.rows());
  for (int row = 0; row < vectors_.rows(); ++row) {
    vector[row] = vectors_[row][column];
  }
  vector.push_back(holds(column) ? coefficients_[column][root_.response] : inners()[column]);
  for (const int other : aliased) {
    vector.push_back(coefficients_[column][other]);
  }
  return vector;
}

// The rank of these extended vectors, and y's squared projection on their span.
Outcome Sweep::project_y(std::vector<Vector> vectors, double smallest_square,
                         int largest_rank) const {
  const int rows = vectors_.rows();
  Outcome span;
  for (int index = 0; index < vectors.size() && span.size < largest_rank; ++index) {
    const Vector& pivot = vectors[index];
    const double square = dot(pivot, pivot, rows);
    if (square > smallest_square) {
      span = {span.size + 1, span.rss + (pivot[rows] * pivot[rows] / square)};
      for (Vector& later : std::span(vectors).subspan(index + 1)) {
        subtract(later, dot(later, pivot, rows) / square, pivot);
      }
    }
  }
  work_ += 4.0 * rows * vectors.size() * (vectors.size() + 4);
  return span;
}

Outcome Sweep::gain(std::span<const int> entering) const {
  const int room = root_.dimension - size();
  if (entering.size() == 1) {
    const double square = squares()[entering.front()];
    const double inner = inners()[entering.front()];
    return square > smallest_square_ && room > 0 ? Outcome{1, inner * inner / square} : Outcome{};
  }
  std::vector<Vector> residuals;
  for (const int column : entering) {
    residuals.push_back(extended_vector(column, {}));
  }
  return project_y(std::move(residuals), smallest_square_, room);
}

// The span loses those combinations of the leaving columns' duals that no aliased column has any
// of.
Outcome Sweep::cost(std::span<const int> leaving, const Columns& aliased) const {
  if (leaving.size() == 1 && aliased.empty()) {
    const double coefficient = coefficients_[leaving.front()][root_.response];
    return {1, coefficient * coefficient / squares()[leaving.front()]};
  }
  const int rows = vectors_.rows();
  std::vector<Vector> duals;
  for (const int column : leaving) {
    duals.push_back(extended_vector(column, aliased));
  }
  for (int entry = rows + 1; entry <= rows + aliased.size() && !duals.empty(); ++entry) {
    // The aliased column's squared distance from the span, were this dual's direction to go.
    const auto freed = [&](const Vector& dual) {
      const double square = dual[entry] * dual[entry];
      return square > smallest_square_ ? square / dot(dual, dual, rows) : 0;
    };
    std::iter_swap(std::ranges::max_element(duals, {}, freed), duals.end() - 1);
    if (freed(duals.back()) > smallest_square_) {
      const Vector kept = std::move(duals.back());
      duals.pop_back();
      for (Vector& dual : duals) {
        subtract(dual, dual[entry] / kept[entry], kept);
      }
    }
  }
  return project_y(std::move(duals), 0, size());
}

void Sweep::scan_swaps(int leaving, double bar,
                       const std::function<double(int, double)>& found) const {
  const Vacancy vacancy{coefficients_[leaving].data(),
                        1 / squares()[leaving],
                        squares(),
                        inners(),
                        outside(),
                        root_.response};
  scan_replacements(loops_, vacancy, smallest_square_, bar, found);
  work_ += 200 + (0.6 * vectors_.stride());
}

}  // namespace pyfastsub
