// Visits every subset of the free terms, in three tiers. The first terms are walked in Gray-code
// order, one rank-one Cholesky update a step. Under each step, the lanes of a vector hold the
// in/out patterns of the next few terms. The rest form a tree of Schur complements.
//
// The tree works on a packed lower triangle of cross-products: y is number 0, and the columns
// follow in reverse, so the next to decide is the last, and leaving it out costs nothing.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "base/matrix.hpp"
#include "kernels/gray_factor.hpp"
#include "kernels/kernels.hpp"
#include "reduction/reduction.hpp"
#include "simd/target.hpp"
#include "simd/vector.hpp"
#include "tree/work_pool.hpp"

PYFASTSUB_BEGIN_KERNELS

using Pattern = std::uint64_t;  // one bit for each term that is in

constexpr int kLaneTerms = std::countr_zero(unsigned{kLanes});
constexpr int kUnrolledColumns = 3;

// The entries in a triangle of this many rows, and in it and all smaller ones.
constexpr int triangle(int rows) { return rows * (rows + 1) / 2; }
constexpr int tetrahedron(int rows) { return triangle(rows) * (rows + 2) / 3; }

// A column's number is an int, or a constant where the walk is unrolled.
template <int kValue>
using Constant = std::integral_constant<int, kValue>;
constexpr int previous(int column) { return column - 1; }
template <int kValue>
constexpr Constant<kValue - 1> previous(Constant<kValue> /*column*/) {
  return {};
}

class VecArray {
 public:
  explicit VecArray(int count) : storage_(1, count * kLanes) {}
  Vec* data() { return reinterpret_cast<Vec*>(storage_[0]); }
  Vec& operator[](int index) { return data()[index]; }

 private:
  Matrix<double> storage_;
};

// Takes column `last` into the model, in the lanes where `reciprocal` (of its pivot) is not zero.
[[gnu::always_inline]] inline void eliminate(int last, const Vec* from, Vec reciprocal, Vec* to) {
  const Vec* pivot_row = from + triangle(last);
#pragma GCC unroll 6
  for (int row = 0; row < last; ++row) {
    const Vec multiple = pivot_row[row] * reciprocal;
#pragma GCC unroll 6
    for (int column = 0; column <= row; ++column) {
      to[triangle(row) + column] = from[triangle(row) + column] - (multiple * pivot_row[column]);
    }
  }
}

// Adds to `sums` the moments `with` of some models that hold column `last`, and that column's own.
// Its coefficient is linear in those of the earlier columns, and so are its sums in theirs.
[[gnu::always_inline]] inline void add_moments(int last, const Vec* pivot_row, Vec reciprocal,
                                               Vec weight, const Vec* with, Vec* sums) {
  Vec first = pivot_row[0] * weight;
#pragma GCC unroll 3
  for (int column = 1; column < last; ++column) {
    first -= pivot_row[column] * with[triangle(column)];
  }
  first *= reciprocal;
  Vec square = (pivot_row[0] * first) + with[0];
  Vec* own = sums + triangle(last);
#pragma GCC unroll 3
  for (int row = 1; row < last; ++row) {
    Vec product = pivot_row[0] * with[triangle(row)];
#pragma GCC unroll 3
    for (int column = 1; column < last; ++column) {
      product -= pivot_row[column] * with[triangle(std::max(row, column)) + std::min(row, column)];
    }
    product *= reciprocal;
    square -= pivot_row[row] * product;
    own[row] += product;
  }
  own[0] += first;
  own[last] += square * reciprocal;
  if (with != sums) {
#pragma GCC unroll 6
    for (int entry = 0; entry < triangle(last); ++entry) {
      sums[entry] += with[entry];
    }
  }
}

// How the terms are divided among the tiers.
struct Tiers {
  Tiers(const Reduced& reduced, bool counts_terms)
      : reduced(reduced),
        counts_terms(counts_terms),
        n_gray(std::max(reduced.n_terms() - terms_under_gray_step(reduced), 0)),
        n_lane(std::min(reduced.n_terms() - n_gray, kLaneTerms)) {}

  // What a term adds to the count that a visitor is given.
  int weight_of(int term) const { return counts_terms ? 1 : reduced.widths[term]; }

  Pattern lane_pattern(int lane) const { return static_cast<Pattern>(lane) << n_gray; }
  bool lane_used(int lane) const { return lane < (1 << n_lane); }
  int lane_count(int lane) const {
    int count = 0;
    for (int bit = 0; bit < n_lane; ++bit) {
      count += ((lane >> bit) & 1) * weight_of(n_gray + bit);
    }
    return count;
  }

  // table[count][lane] = value(count, with what the lane holds), or `unused` where there is none.
  template <class Value>
  void tabulate(VecArray& table, double unused, Value value) const {
    const int largest = counts_terms ? reduced.n_terms() : reduced.n_free();
    for (int lane = 0; lane < kLanes; ++lane) {
      for (int count = 0, total = lane_count(lane); count <= largest; ++count, ++total) {
        table[count][lane] = lane_used(lane) && total <= largest ? value(total) : unused;
      }
    }
  }

  const Reduced& reduced;
  bool counts_terms;
  int n_gray;
  int n_lane;
};

// A visitor has
//   tiers;
//   Vec visit(Vec rss, int count, Pattern pattern), which gives the weights of one subset per lane
//     (`count` and `pattern` leave out the lanes' own terms);
//   kFilters: if set, may_matter() is asked about each block of the last kTailColumns columns;
//   kAverages: if set, coefficients and their products are summed, with error_variance(). The sums
//     are a triangle like the cross-products, in which entry 0 is that of the error variance.
template <class Visitor>
class GrayWalk {
 public:
  GrayWalk(Visitor& visitor, Worker& worker)
      : visitor_(visitor),
        worker_(worker),
        tiers_(visitor.tiers),
        reduced_(tiers_.reduced),
        n_columns_(reduced_.n_free() - reduced_.starts[tiers_.n_gray]),
        roles_(n_columns_ + 1),
        presence_(n_columns_ + 1),
        inclusion_(n_columns_ + 1),
        offsets_(lay_out_triangles()),
        triangles_(offsets_.back() + triangle(n_columns_ + 1)),
        sums_(Visitor::kAverages ? offsets_.back() + triangle(n_columns_ + 1) : 0) {
    assign_roles();
  }

  Tally run() {
    Tally tally;
    tally.inclusion.resize(reduced_.n_terms());
    GrayFactor factor(reduced_, reduced_.starts[tiers_.n_gray]);
    Pattern pattern = 0;
    int count = 0;
    for (Pattern step = 0; step < Pattern{1} << tiers_.n_gray; ++step) {
      if (step > 0) {
        const int term = std::countr_zero(step);
        pattern ^= Pattern{1} << term;
        count += ((pattern >> term) & 1) != 0 ? tiers_.weight_of(term) : -tiers_.weight_of(term);
        for (int place = reduced_.starts[term]; place < reduced_.starts[term + 1]; ++place) {
          factor.toggle(place);
        }
      }
      walk_under_step(factor, count, pattern, tally);
      worker_.poll();
    }
    for (int column = 1; column <= n_columns_; ++column) {
      tally.inclusion[roles_[column].term] = sum(inclusion_[column] * presence_[column]);
    }
    return tally;
  }

 private:
  struct Role {
    int term = 0;
    int skip = 0;   // the columns to pass over to leave the term out; 0 if that is not decided here
    int count = 0;  // added by taking the column
  };

  int place_of(int column) const { return reduced_.n_free() - column; }

  // Where the triangle of the columns up to each number is. Within a term nothing is left to
  // decide, so its columns are eliminated in place, and memory does not grow with the cube of its
  // width.
  std::vector<int> lay_out_triangles() const {
    std::vector<int> offsets{0};
    for (int term = reduced_.n_terms() - 1; term >= tiers_.n_gray; --term) {
      offsets.insert(offsets.end(), reduced_.widths[term] - 1, offsets.back());
      offsets.push_back(offsets.back() + triangle(static_cast<int>(offsets.size())));
    }
    return offsets;
  }

  Vec* triangle_up_to(int last) { return triangles_.data() + offsets_[last]; }
  template <int kLast>
  Vec* triangle_up_to(Constant<kLast> /*last*/) {
    return triangles_.data() + tetrahedron(kLast);
  }

  void assign_roles() {
    for (int term = tiers_.n_gray; term < reduced_.n_terms(); ++term) {
      const int lane_bit = term - tiers_.n_gray;
      const int first = place_of(reduced_.starts[term]);
      for (int column = first; column > first - reduced_.widths[term]; --column) {
        roles_[column].term = term;
        for (int lane = 0; lane < kLanes; ++lane) {
          presence_[column][lane] = lane_bit >= tiers_.n_lane ? 1 : (lane >> lane_bit) & 1;
        }
      }
      if (lane_bit >= tiers_.n_lane) {
        roles_[first].skip = reduced_.widths[term];
        roles_[first].count = tiers_.weight_of(term);
      }
    }
    while (n_plain_ < n_columns_ && roles_[n_plain_ + 1].skip == 1) {
      ++n_plain_;
    }
  }

  void walk_under_step(const GrayFactor& factor, int count, Pattern pattern, Tally& tally) {
    Vec* products = triangle_up_to(n_columns_);
    for (int row = 0; row <= n_columns_; ++row) {
      for (int column = 0; column <= row; ++column) {
        products[triangle(row) + column] =
            splat(factor.cross_product(place_of(row), place_of(column)));
      }
      products[triangle(row) + row] -= Visitor::kFilters ? reduced_.shifts[place_of(row)] : 0;
    }
    Vec* sums = Visitor::kAverages ? sums_.data() + offsets_[n_columns_] : nullptr;
    const double weight = sum(walk(n_columns_, products, count, pattern, sums));

    tally.weight += weight;
    for (int term = 0; term < tiers_.n_gray; ++term) {
      tally.inclusion[term] += ((pattern >> term) & 1) != 0 ? weight : 0;
    }
    if constexpr (Visitor::kAverages) {
      PYFASTSUB_ASSERT(tiers_.n_gray == 0);
      tally.noise = sum(sums[0]);
      tally.coefficients.resize(n_columns_);
      tally.products.reset(n_columns_, n_columns_);
      for (int row = 1; row <= n_columns_; ++row) {
        tally.coefficients[place_of(row)] = sum(sums[triangle(row)]);
        for (int column = 1; column <= row; ++column) {
          tally.products[place_of(row)][place_of(column)] =
              tally.products[place_of(column)][place_of(row)] = sum(sums[triangle(row) + column]);
        }
      }
    }
  }

  [[gnu::always_inline]] Vec visit(Vec rss, int count, Pattern pattern, Vec* sums) {
    const Vec weight = visitor_.visit(rss, count, pattern);
    if constexpr (Visitor::kAverages) {
      sums[0] += weight * visitor_.error_variance(rss, count);
    }
    return weight;
  }

  // Visits the subsets of columns 1 to `last`. Returns their weight, and adds to `sums` their
  // weighted moments.
  [[gnu::noinline]] Vec walk(int last, const Vec* products, int count, Pattern pattern, Vec* sums) {
    if (last == 0) {
      return visit(products[0], count, pattern, sums);
    }
    if constexpr (Visitor::kFilters) {
      if (last == kTailColumns && n_plain_ >= last && !visitor_.may_matter(products, count)) {
        return Vec{};
      }
    } else if (last == kUnrolledColumns && n_plain_ >= last) {
      return walk(Constant<kUnrolledColumns>(), products, count, pattern, sums);
    }
    return decide(last, roles_[last].skip > 0, last - roles_[last].skip, products, count, pattern,
                  sums);
  }

  // The same, unrolled, for columns that are each a term.
  template <int kLast>
  [[gnu::always_inline]] Vec walk(Constant<kLast> last, const Vec* products, int count,
                                  Pattern pattern, Vec* sums) {
    if constexpr (kLast == 0) {
      return visit(products[0], count, pattern, sums);
    } else {
      return decide(last, true, previous(last), products, count, pattern, sums);
    }
  }

  // Walks on without column `last`, if that is a choice, and then with it.
  template <class Last, class Next>
  [[gnu::always_inline]] Vec decide(Last last, bool may_skip, Next after_skip, const Vec* products,
                                    int count, Pattern pattern, Vec* sums) {
    const Role& role = roles_[last];
    const Vec* pivot_row = products + triangle(last);
    const Vec reciprocal = presence_[last] / pivot_row[last];
    Vec weight_without{};
    if (may_skip) {
      weight_without = walk(after_skip, products, count, pattern, sums);
      pattern |= Pattern{1} << role.term;
    }

    Vec* reduced = triangle_up_to(previous(last));
    eliminate(last, products, reciprocal, reduced);
    auto local = local_sums(last);
    Vec* sums_with = Visitor::kAverages ? cleared_sums(last, sums, local) : nullptr;
    const Vec weight_with = walk(previous(last), reduced, count + role.count, pattern, sums_with);
    if constexpr (!Visitor::kFilters) {
      inclusion_[last] += weight_with;
    }
    if constexpr (Visitor::kAverages) {
      add_moments(last, pivot_row, reciprocal, weight_with, sums_with, sums);
    }
    return weight_without + weight_with;
  }

  // Where the walk is unrolled, the sums over a branch can stay in registers.
  static std::array<Vec, 0> local_sums(int /*last*/) { return {}; }
  template <int kLast>
  static std::array<Vec, triangle(kLast)> local_sums(Constant<kLast> /*last*/) {
    return {};
  }

  // For the columns before `last`. Within a term they are the caller's, which are still empty.
  template <std::size_t kLocal>
  Vec* cleared_sums(int last, const Vec* sums, std::array<Vec, kLocal>& local) {
    if constexpr (kLocal > 0) {
      return local.data();
    }
    Vec* own = sums_.data() + offsets_[last - 1];
    if (own != sums) {
      std::fill_n(own, triangle(last), Vec{});
    }
    return own;
  }

  Visitor& visitor_;
  Worker& worker_;
  const Tiers& tiers_;
  const Reduced& reduced_;
  int n_columns_;            // in the lanes and the tree
  int n_plain_ = 0;          // the columns from number 1 on that are each a term of the tree
  std::vector<Role> roles_;  // per column, like the next two
  VecArray presence_;        // 0 in the lanes that leave the column out, else 1
  VecArray inclusion_;
  std::vector<int> offsets_;
  VecArray triangles_;
  VecArray sums_;  // laid out like those
};

PYFASTSUB_END_KERNELS
