// Scores every subset up to a small size by adding terms in order, one Schur complement per
// column, with the last two columns scanned at once. It suits any shape and any conditioning: a
// branch whose pivot is lost in rounding error goes back to the planner.
#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "kernels/quadratic.hpp"
#include "reduction/reduction.hpp"
#include "reduction/sieve.hpp"
#include "simd/target.hpp"
#include "tree/rules.hpp"
#include "tree/subproblem.hpp"
#include "tree/work_pool.hpp"

PYFASTSUB_BEGIN_KERNELS

class SubsetGrower {
 public:
  SubsetGrower(Sieve& sieve, Worker& worker)
      : sieve_(sieve),
        worker_(worker),
        reduced_(sieve.reduced),
        depth_(sieve.largest_open()),
        fits_(depth_ + 2),
        may_overlap_(sieve.problem.may_overlap),
        choices_(sieve.part.choices) {}

  void run(int max_rows) {
    int end = 0;
    while (end < reduced_.n_terms() &&
           sieve_.problem.place[reduced_.terms[end]] < sieve_.part.lead) {
      ++end;
    }
    share_per_subset_ = sieve_.part.share / subsets_led_by(0, end);
    const auto beyond = std::ranges::upper_bound(reduced_.starts, max_rows);
    end = hand_back_from(std::max<int>(beyond - reduced_.starts.begin() - 1, 1), end);
    // A Schur complement needs every row of cross-products, and a pair only its first column's.
    const bool descends = depth_ > 2 || (depth_ == 2 && may_overlap_);
    const int n_rows = descends ? reduced_.n_free() : depth_ == 2 ? reduced_.starts[end] : 0;
    fits_[0].assign_shifted(reduced_, n_rows, true, worker_);

    const double worth_sharing =
        1e5 + (0.2 * reduced_.rows.rows() * fits_[0].count * fits_[0].count);
    for (int term = 0; term < end; ++term) {
      sieve_.refresh();
      try_term(term);
      worker_.report_done(share_per_subset_ * subsets_led_by(term, term + 1));
      worker_.poll();
      if (must_stop() && depth_ > 1) {
        end = hand_back_from(term + 1, end);
      } else if (worker_.others_idle() && subsets_led_by(term + 1, end) > worth_sharing) {
        int middle = term + 1;
        while (subsets_led_by(term + 1, middle) < subsets_led_by(middle, end)) {
          ++middle;
        }
        end = hand_back_from(middle, end);
      }
    }
    // In reverse, so that the smallest are solved first and the pool's stack stays short.
    for (; !deferred_.empty(); deferred_.pop_back()) {
      worker_.hand_back(std::move(deferred_.back()));
    }
  }

 private:
  bool must_stop() const {
    constexpr int kMostDeferred = 1000;
    return worker_.out_of_budget() || deferred_.size() > kMostDeferred;
  }

  // Roughly how many subsets have their first term in this range.
  double subsets_led_by(int first, int end) const {
    const auto within = [&](int term) {
      double count = 1;
      for (int size = 1; size <= depth_; ++size) {
        count *= static_cast<double>(reduced_.n_free() - reduced_.starts[term] + size) / size;
      }
      return count;
    };
    return within(first) - within(end);
  }

  // The sub-problem of the terms taken so far, and those from `first_free` on.
  Subproblem remainder(int first_free, double share) const {
    Subproblem part{choices_, sieve_.part.lower, share};
    for (const int term : terms_in(choices_)) {
      sieve_.problem.rules.put_in(part.choices, term);  // and so what it bars goes out
    }
    for (const int term : std::span(reduced_.terms).first(first_free)) {
      if (part.choices[term] == Choice::kFree) {
        sieve_.problem.rules.put_out(part.choices, term);
      }
    }
    return part;
  }

  // Gives away the subsets led by terms [first, end), and returns the new end.
  int hand_back_from(int first, int end) {
    if (first >= end) {
      return end;
    }
    Subproblem part = remainder(first, share_per_subset_ * subsets_led_by(first, end));
    part.lead = sieve_.problem.place[reduced_.terms[end - 1]] + 1;
    worker_.hand_back(std::move(part));
    return first;
  }

  int size() const { return static_cast<int>(taken_.size()); }

  void offer_with(std::initializer_list<int> columns) {
    taken_.insert(taken_.end(), columns);
    sieve_.offer(taken_);
    taken_.resize(taken_.size() - columns.size());
    worker_.poll();
  }

  // Scores the subsets made of the terms taken so far, this one, and later ones.
  void try_term(int term) {
    const int column = reduced_.starts[term];
    const int room = depth_ - size();
    // Overlap may leave a term fewer columns than it has, which only taking it can show.
    const bool may_shrink =
        may_overlap_ && depth_ > 1 && !sieve_.problem.terms[reduced_.terms[term]].is_plain;
    if (may_shrink || reduced_.widths[term] > 1 || room > 2) {
      if (may_shrink || reduced_.widths[term] <= room) {
        descend(term);
      }
      return;
    }
    const Quadratic& fit = fits_[size()];
    worker_.spend(room == 2 ? 50 + fit.count - column : 10);
    if (single_may_reach(fit, column, sieve_.limit(size() + 1))) {
      offer_with({column});
    }
    if (room == 2) {
      scan_pairs(fit, column, sieve_.limit(depth_),
                 [&](int second) { offer_with({column, second}); });
    }
  }

  void descend(int term) {
    const int index = reduced_.terms[term];
    if (!sieve_.problem.rules.may_enter(choices_, index)) {
      return;
    }
    const int size_before = size();
    choices_[index] = Choice::kIn;
    if (take(term)) {
      if (size() <= depth_ && fits_[size()].rss <= sieve_.limit(size())) {
        offer_with({});
      }
      for (int later = term + 1; later < reduced_.n_terms() && size() < depth_; ++later) {
        if (must_stop()) {
          deferred_.push_back(remainder(later, 0));
          break;
        }
        try_term(later);
      }
    } else {
      deferred_.push_back(remainder(term + 1, 0));
    }
    choices_[index] = Choice::kFree;
    taken_.resize(size_before);
  }

  // Eliminates the term's columns, or enough to show that they are too many. False if a pivot was
  // not positive.
  bool take(int term) {
    const int term_end = reduced_.starts[term + 1];
    const bool rows_follow = depth_ - size() - reduced_.widths[term] >= (may_overlap_ ? 1 : 2);
    for (int column = reduced_.starts[term]; column < term_end && size() <= depth_; ++column) {
      const Quadratic& from = fits_[size()];
      const double pivot = from.diagonal()[column];
      if (pivot <= 0) {
        return false;
      }
      taken_.push_back(column);
      Quadratic& fit = fits_[size()];
      const int n_rows = rows_follow ? from.count : term_end;
      const double* pivot_row = from.matrix[column];
      fit.reshape(column + 1 < n_rows ? n_rows : 0, from.count);
      fit.rss = from.rss -
                fit.eliminate_vectors(from, pivot_row, pivot, from.linear()[column], column + 1);
      const double reciprocal = 1 / pivot;
      worker_.spend(100 + (0.4 * (n_rows - column) * (from.count - column)));
      for (int row = column + 1; row < n_rows; ++row) {
        subtract_multiple(fit.matrix[row], from.matrix[row], pivot_row[row] * reciprocal, pivot_row,
                          row + 1, from.count);
      }
    }
    return true;
  }

  Sieve& sieve_;
  Worker& worker_;
  const Reduced& reduced_;
  int depth_;
  double share_per_subset_ = 0;
  std::vector<Quadratic> fits_;  // [k]: given the first k columns taken; upper triangles only
  bool may_overlap_;
  std::vector<int> taken_;
  std::vector<Choice> choices_;
  std::vector<Subproblem> deferred_;  // for the planner
};

PYFASTSUB_END_KERNELS
