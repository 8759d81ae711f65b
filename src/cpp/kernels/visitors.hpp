// What the Gray-code walk does with each subset.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <vector>

#include "base/numbers.hpp"
#include "kernels/gray_factor.hpp"
#include "kernels/gray_walk.hpp"
#include "kernels/kernels.hpp"
#include "reduction/reduction.hpp"
#include "reduction/sieve.hpp"
#include "simd/elementary.hpp"
#include "simd/target.hpp"
#include "simd/vector.hpp"
#include "tree/work_pool.hpp"

PYFASTSUB_BEGIN_KERNELS

// The sign bit of a lane is set if some subset of the last columns falls below its limit. Unrolled,
// with no division in the last two columns, this is where the exhaustive search spends its time.
template <int kLast>
[[gnu::always_inline]] inline Bits reaches_limit(const Vec* products, const Vec* limits) {
  if constexpr (kLast == 2) {
    const Vec yy = products[0];
    const Vec ya = products[1];
    const Vec aa = products[2];
    const Vec yb = products[3];
    const Vec ab = products[4];
    const Vec bb = products[5];
    const Vec slack_one = yy - limits[1];
    const Vec yb_squared = yb * yb;
    const Vec ya_given_b = (ya * bb) - (yb * ab);
    const Vec with_a = (slack_one * aa) - (ya * ya);
    const Vec with_b = (slack_one * bb) - yb_squared;
    const Vec with_both = ((((yy - limits[2]) * bb) - yb_squared) * ((aa * bb) - (ab * ab))) -
                          (ya_given_b * ya_given_b);
    return reinterpret_cast<Bits>(yy - limits[0]) | reinterpret_cast<Bits>(with_a) |
           reinterpret_cast<Bits>(with_b) | reinterpret_cast<Bits>(with_both);
  } else {
    std::array<Vec, triangle(kLast)> reduced;
    const Vec reciprocal = 1 / products[triangle(kLast) + kLast];
    const Bits without = reaches_limit<kLast - 1>(products, limits);
    eliminate(kLast, products, reciprocal, reduced.data());
    return without | reaches_limit<kLast - 1>(reduced.data(), limits + 1);
  }
}

// Offers the subsets that might reach their limit.
class BestVisitor {
 public:
  static constexpr bool kFilters = true;
  static constexpr bool kAverages = false;

  BestVisitor(Sieve& sieve, Worker& worker)
      : tiers(sieve.reduced, false),
        sieve_(sieve),
        worker_(worker),
        limits_(sieve.reduced.n_free() + 1) {
    read_limits();
  }

  [[gnu::noinline]] bool may_matter(const Vec* products, int count) {
    const Bits signs = reaches_limit<kTailColumns>(products, &limits_[count]);
    const Bits signed_ones = (signs >> 63 << 63) | reinterpret_cast<Bits>(splat(1.0));
    return lanes_below(reinterpret_cast<Vec>(signed_ones), Vec{}) != 0;
  }

  Vec visit(Vec rss, int count, Pattern pattern) {
    for (unsigned passed = lanes_below(rss, limits_[count]); passed != 0; passed &= passed - 1)
        [[unlikely]] {
      offer(pattern | tiers.lane_pattern(std::countr_zero(passed)));
    }
    return Vec{};
  }

  Tiers tiers;

 private:
  static constexpr int kFewOffers = 1000;

  void read_limits() {
    tiers.tabulate(limits_, Sieve::kClosed, [&](int size) { return sieve_.limit(size); });
    version_ = sieve_.version();
  }

  [[gnu::noinline]] void offer(Pattern pattern) {
    std::vector<int> places;
    for (; pattern != 0; pattern &= pattern - 1) {
      const int term = std::countr_zero(pattern);
      for (int place = tiers.reduced.starts[term]; place < tiers.reduced.starts[term + 1];
           ++place) {
        places.push_back(place);
      }
    }
    sieve_.offer(places);
    if (version_ != sieve_.version()) {
      read_limits();
    }
    worker_.poll();
    if (sieve_.unresolved() || (++n_offered_ > kFewOffers && worker_.out_of_budget())) {
      throw WalkAbandoned();
    }
  }

  Sieve& sieve_;
  Worker& worker_;
  VecArray limits_;
  int version_ = 0;
  int n_offered_ = 0;
};

class AverageVisitor {
 public:
  static constexpr bool kFilters = false;
  static constexpr bool kAverages = true;

  AverageVisitor(const Averaging& averaging, const Reduced& reduced, double scale, Leaders& leaders)
      : tiers(reduced, false),
        exponent_(averaging.weighting.exponent),
        fixed_rss_(reduced.fixed_rss),
        scale_(scale),
        floor_(leaders.floor()),
        leaders_(leaders),
        log_priors_(reduced.n_free() + 1),
        per_freedom_(reduced.n_free() + 1) {
    const Weighting& weighting = averaging.weighting;
    const double fixed_odds = averaging.log_odds_of(reduced.fixed_terms);
    tiers.tabulate(log_priors_, -kInfinity, [&](int size) {
      return weighting.of_size(reduced.n_fixed() + size) + fixed_odds;
    });
    tiers.tabulate(per_freedom_, 0, [&](int size) {
      return 1 / (averaging.problem.root.freedom - reduced.n_fixed() - size);
    });
    for (int term = 0; term < reduced.n_terms(); ++term) {
      auto& table = log_odds_[term / kBitsPerTable];
      const int bit = 1 << (term % kBitsPerTable);
      for (int lower = 0; lower < bit; ++lower) {
        table[bit + lower] = table[lower] + weighting.log_odds[reduced.terms[term]];
      }
    }
    for (int count = 0; count <= reduced.n_free(); ++count) {
      for (int lane = 0; lane < kLanes; ++lane) {
        log_priors_[count][lane] += log_odds_of(tiers.lane_pattern(lane));
      }
    }
  }

  [[gnu::always_inline]] Vec visit(Vec rss, int count, Pattern pattern) {
    const Vec floored = max(rss * fixed_rss_, splat(kPerfectFit));
    const Vec log_weight = (exponent_ * log(floored)) + (log_priors_[count] + log_odds_of(pattern));
    if (lanes_below(splat(floor_), log_weight) != 0) [[unlikely]] {
      offer(log_weight, pattern);
    }
    const Vec relative = log_weight - scale_;
    return relative > -kWalkRange ? exp(min(relative, splat(kWalkRange + 1))) : Vec{};
  }

  Vec error_variance(Vec rss, int count) { return rss * per_freedom_[count]; }

  Tiers tiers;

 private:
  static constexpr int kBitsPerTable = 7;
  static constexpr Pattern kMask = (1 << kBitsPerTable) - 1;

  double log_odds_of(Pattern pattern) const {
    return log_odds_[0][pattern & kMask] + log_odds_[1][(pattern >> kBitsPerTable) & kMask] +
           log_odds_[2][pattern >> (2 * kBitsPerTable)];
  }

  [[gnu::noinline, gnu::cold]] void offer(Vec log_weight, Pattern pattern) {
    for (int lane = 0; lane < kLanes; ++lane) {
      if (log_weight[lane] > floor_) {
        Terms terms = tiers.reduced.fixed_terms;
        for (Pattern left = pattern | tiers.lane_pattern(lane); left != 0; left &= left - 1) {
          terms.push_back(tiers.reduced.terms[std::countr_zero(left)]);
        }
        std::ranges::sort(terms);
        leaders_.offer(log_weight[lane], std::move(terms));
        floor_ = leaders_.floor();
      }
    }
  }

  double exponent_;
  double fixed_rss_;
  double scale_;
  double floor_;
  Leaders& leaders_;
  VecArray log_priors_;  // per count, like the next
  VecArray per_freedom_;
  std::array<std::array<double, kMask + 1>, 3> log_odds_{};  // of each part of a pattern
};

class ShareVisitor {
 public:
  static constexpr bool kFilters = false;
  static constexpr bool kAverages = false;

  ShareVisitor(const Reduced& reduced, std::span<const double> factors)
      : tiers(reduced, true), factors_(reduced.n_terms() + 1) {
    tiers.tabulate(factors_, 0, [&](int n_terms) { return factors[n_terms]; });
  }

  Vec visit(Vec rss, int count, Pattern /*pattern*/) {
    return (1 - (rss * tiers.reduced.fixed_rss)) * factors_[count];
  }

  Tiers tiers;

 private:
  VecArray factors_;
};

class SpreadVisitor {
 public:
  static constexpr bool kFilters = false;
  static constexpr bool kAverages = false;

  SpreadVisitor(const Reduced& reduced, Spread& spread)
      : tiers(reduced, false),
        spread_(spread),
        bins_per_unit_(spread.n_bins / std::max(1 - spread.floor, kRoundoff)),
        lowest_(reduced.n_free() + 1),
        highest_(reduced.n_free() + 1) {
    tiers.tabulate(lowest_, kInfinity, [](int /*size*/) { return kInfinity; });
    tiers.tabulate(highest_, -kInfinity, [](int /*size*/) { return -kInfinity; });
    for (int lane = 0; tiers.lane_used(lane); ++lane) {
      lane_sizes_.push_back(static_cast<int>(reduced.fixed.size()) + tiers.lane_count(lane));
    }
  }

  Vec visit(Vec scaled_rss, int count, Pattern /*pattern*/) {
    const Vec rss = max(scaled_rss * tiers.reduced.fixed_rss, Vec{});
    lowest_[count] = min(lowest_[count], rss);
    highest_[count] = max(highest_[count], rss);
    const Vec bin =
        min(max((rss - spread_.floor) * bins_per_unit_, Vec{}), splat(spread_.n_bins - 1.0));
    for (int lane = 0; lane < lane_sizes_.size(); ++lane) {
      ++spread_
            .counts[((count + lane_sizes_[lane]) * spread_.n_bins) + static_cast<int>(bin[lane])];
    }
    return Vec{};
  }

  void record_extremes() {
    for (int lane = 0; lane < lane_sizes_.size(); ++lane) {
      for (int count = 0; count + tiers.lane_count(lane) <= tiers.reduced.n_free(); ++count) {
        const int size = count + lane_sizes_[lane];
        spread_.lowest[size] = std::min<double>(spread_.lowest[size], lowest_[count][lane]);
        spread_.highest[size] = std::max<double>(spread_.highest[size], highest_[count][lane]);
      }
    }
  }

  Tiers tiers;

 private:
  Spread& spread_;
  double bins_per_unit_;
  std::vector<int> lane_sizes_;
  VecArray lowest_;
  VecArray highest_;
};

PYFASTSUB_END_KERNELS
