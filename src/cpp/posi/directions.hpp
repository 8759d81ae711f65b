// A stack of unit vectors, each with its cosines with all the draws.
//
// The vectors are in double precision. A vector less its part along another has cosines that are
// the same combination of theirs, so those are kept in single precision, with the draws in the
// lanes. Such updates are recorded, and run in batches on one block of draws after another, so that
// the top of the stack stays in the first-level cache.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/aligned.hpp"
#include "simd/floats.hpp"
#include "simd/target.hpp"
#include "simd/vector.hpp"
#include "tree/work_pool.hpp"

PYFASTSUB_BEGIN_KERNELS

// Neighbouring places on the stack.
struct Range {
  int size() const { return end - begin; }

  int begin;
  int end;
};

class Directions {
 public:
  // The first `dimension` places hold the axes, whose cosines are the draws' coordinates.
  Directions(std::span<const double> draws, int dimension, Worker& worker)
      : worker_(worker),
        dimension_(dimension),
        stride_((dimension + kLanes - 1) / kLanes * kLanes),
        top_(dimension),
        blocks_(((draws.size() / dimension) + kBlock - 1) / kBlock),
        largest_(blocks_.size() * kBlock) {
    for (AlignedVector<float>& block : blocks_) {
      block.resize(dimension * kBlock);
    }
    for (std::size_t draw = 0; draw < draws.size() / dimension; ++draw) {
      for (int axis = 0; axis < dimension; ++axis) {
        blocks_[draw / kBlock][(axis * kBlock) + (draw % kBlock)] =
            draws[(draw * dimension) + axis];
      }
    }
  }

  int top() const { return top_; }
  void pop_to(int top) { top_ = top; }
  std::int64_t n_updates() const { return n_updates_; }

  // Pushes a vector of norm 1. One of norm 0 is left out.
  void push(std::span<const double> values) {
    if (std::ranges::any_of(values, [](double value) { return value != 0; })) {
      make_room();
      std::ranges::copy(values, vector(top_));
      state(top_).growth = 1;
      take_cosines(top_++);
    }
  }

  // Pushes what is left of each of these beside the orthonormal `basis`, if anything is.
  Range push_residuals(Range places, Range basis) {
    const int begin = top_;
    for (int place = places.begin; place < places.end; ++place) {
      push_residual(place, basis);
    }
    return {begin, top_};
  }

  // An orthonormal basis of their span, which is pushed unless they are one already.
  Range basis_of(Range places) {
    if (places.size() <= 1) {
      return places;
    }
    const int begin = top_;
    for (int place = places.begin; place < places.end; ++place) {
      push_residual(place, {begin, top_});
    }
    return {begin, top_};
  }

  // Lets its cosines count among the largest.
  void count(int place) {
    if (state(place).last_update < n_run_) {
      record(place, 1, place, 0, place);
      --n_updates_;  // where a batch ends depends on the threads
    }
    updates_[state(place).last_update - n_run_].counts = true;
  }

  // Per draw, the largest square of a cosine that has counted.
  std::span<const float> largest() {
    run_updates();
    return largest_;
  }

 private:
  static constexpr int kVectors = 8;
  static constexpr int kBlock = kVectors * kFloatLanes;
  static constexpr int kBatch = 1024;
  // Both are squares. A residual whose rounding errors have grown more is nothing but those;
  static constexpr double kMostGrowth = 1e26;
  // and cosines whose errors have grown more, to about 1e-5, are taken again from the vector.
  static constexpr double kMostDrift = 1e5;

  struct State {
    double growth;
    double drift;
    std::int64_t last_update;
  };

  // to = a * first + b * second, each given by its start within a block
  struct Update {
    int to;
    int first;
    int second;
    float a;
    float b;
    bool counts;
  };

  double* vector(int place) { return &vectors_[std::ptrdiff_t{place - dimension_} * stride_]; }
  State& state(int place) { return states_[place - dimension_]; }

  void make_room() {
    if (top_ - dimension_ == states_.size()) {
      states_.resize(states_.size() + (states_.size() / 4) + 64);
      vectors_.resize(states_.size() * stride_);
      for (AlignedVector<float>& block : blocks_) {
        block.resize((dimension_ + states_.size()) * kBlock);
      }
    }
  }

  void push_residual(int place, Range basis) {
    make_room();
    if (basis.size() == 0) {
      std::copy_n(vector(place), stride_, vector(top_));
      state(top_) = state(place);
      record(top_, 1, place, 0, place);
    }
    for (int pivot = basis.begin; pivot < basis.end; ++pivot, place = top_) {
      if (!subtract(top_, place, pivot)) {
        return;
      }
    }
    if (state(top_).drift > kMostDrift) {
      take_cosines(top_);
    }
    ++top_;
  }

  // One step of modified Gram-Schmidt. False if nothing is left.
  bool subtract(int to, int from, int pivot) {
    const double* const source = vector(from);
    const double* const along = vector(pivot);
    double* const target = vector(to);
    const int stride = stride_;
    Vec products{};
    for (int i = 0; i < stride; i += kLanes) {
      products += load(source + i) * load(along + i);
    }
    const double cosine = folded<1>(products, 0);
    Vec squares{};
    for (int i = 0; i < stride; i += kLanes) {
      const Vec left = load(source + i) - (cosine * load(along + i));
      squares += left * left;
    }
    const double inverse = 1 / folded<1>(squares, 0);
    const double growth = (state(from).growth + (cosine * cosine * state(pivot).growth)) * inverse;
    if (growth > kMostGrowth) {
      return false;
    }
    const double scale = std::sqrt(inverse);
    for (int i = 0; i < stride; i += kLanes) {
      store(target + i, scale * (load(source + i) - (cosine * load(along + i))));
    }
    state(to).drift = 1 + ((state(from).drift + (cosine * cosine * state(pivot).drift)) * inverse);
    state(to).growth = growth;
    record(to, scale, from, -scale * cosine, pivot);
    return true;
  }

  void take_cosines(int place) {
    record(place, 0, 0, vector(place)[0], 0);
    for (int axis = 1; axis < dimension_; ++axis) {
      if (const double coordinate = vector(place)[axis]; coordinate != 0) {
        record(place, 1, place, coordinate, axis);
      }
    }
    state(place).drift = 1;
  }

  void record(int to, float a, int first, float b, int second) {
    if (n_recorded_ == kBatch) {
      run_updates();
    }
    state(to).last_update = n_run_ + n_recorded_;
    ++n_updates_;
    updates_[n_recorded_++] = {to * kBlock, first * kBlock, second * kBlock, a, b, false};
  }

  void run_updates() {
    for (int block = 0; block < blocks_.size(); ++block) {
      run_updates_on(blocks_[block].data(), &largest_[block * kBlock]);
    }
    n_run_ += n_recorded_;
    n_recorded_ = 0;
    worker_.poll();
  }

  void run_updates_on(float* cosines, float* largest) const {
    std::array<Floats, kVectors> best;
    for (int k = 0; k < kVectors; ++k) {
      best[k] = load(largest + (k * kFloatLanes));
    }
    for (const Update& update : std::span(updates_).first(n_recorded_)) {
      const Floats a = splat(update.a);
      const Floats b = splat(update.b);
      const float* const first = cosines + update.first;
      const float* const second = cosines + update.second;
      float* const to = cosines + update.to;
      std::array<Floats, kVectors> values;
#pragma GCC unroll 8
      for (int k = 0; k < kVectors; ++k) {
        values[k] = (a * load(first + (k * kFloatLanes))) + (b * load(second + (k * kFloatLanes)));
        store(to + (k * kFloatLanes), values[k]);
      }
      if (update.counts) {
#pragma GCC unroll 8
        for (int k = 0; k < kVectors; ++k) {
          best[k] = max(best[k], values[k] * values[k]);
        }
      }
    }
    for (int k = 0; k < kVectors; ++k) {
      store(largest + (k * kFloatLanes), best[k]);
    }
  }

  Worker& worker_;
  int dimension_;
  int stride_;
  int top_;
  AlignedVector<double> vectors_;
  std::vector<State> states_;
  std::vector<AlignedVector<float>> blocks_;  // each has kBlock cosines per place
  AlignedVector<float> largest_;
  std::array<Update, kBatch> updates_{};
  int n_recorded_ = 0;
  std::int64_t n_run_ = 0;
  std::int64_t n_updates_ = 0;
};

PYFASTSUB_END_KERNELS
