// Up to four of a node's free columns, with their part of the block bound's ceiling.
#pragma once

#include <array>
#include <span>

#include "base/assert.hpp"
#include "simd/target.hpp"

PYFASTSUB_BEGIN_KERNELS

constexpr int kSlots = 4;
using PerSlot = std::array<float, kSlots>;

// A symmetric matrix M and a vector x. Dropping the slots D costs x_D' inverse(M_DD) x_D.
struct Form {
  std::array<PerSlot, kSlots> matrix{};
  PerSlot vector{};
};

struct Block {
  // Follows a node that fixes or drops `column`, and moves its `last` column into that place.
  void forget(int column, bool dropped, int last) {
    for (int slot = width - 1; slot >= 0; --slot) {
      if (columns[slot] == column) {
        if (dropped && tuned) {
          eliminate(slot);
        }
        copy_slot(--width, slot);
      } else if (columns[slot] == last) {
        columns[slot] = column;
      }
    }
  }

  // Two ceilings side by side are a ceiling for the columns of both.
  void join(const Block& other) {
    PYFASTSUB_ASSERT(width + other.width <= kSlots);
    for (int i = 0; i < other.width; ++i) {
      columns[width + i] = other.columns[i];
      charges[width + i] = other.charges[i];
      ceiling.vector[width + i] = other.ceiling.vector[i];
      for (int j = 0; j < width + other.width; ++j) {
        ceiling.matrix[width + i][j] = ceiling.matrix[j][width + i] =
            j < width ? 0 : other.ceiling.matrix[i][j - width];
      }
    }
    width += other.width;
    tuned &= other.tuned;
  }

  std::span<const int> used() const { return std::span(columns).first(width); }

  int width = 0;
  std::array<int, kSlots> columns{};
  PerSlot charges{1};  // for keeping each column, in prices; their mean over a term is at most 1
  Form ceiling{};      // L and q, in the units of Node::inverse
  bool tuned = false;  // or else it has no ceiling yet

 private:
  // The Schur complement of a ceiling is a ceiling for that of H.
  void eliminate(int slot) {
    const PerSlot row = ceiling.matrix[slot];
    const float centre = ceiling.vector[slot];
    for (int i = 0; i < width; ++i) {
      const float multiple = row[i] / row[slot];
      ceiling.vector[i] -= multiple * centre;
      for (int j = 0; j <= i; ++j) {
        ceiling.matrix[j][i] = ceiling.matrix[i][j] -= multiple * row[j];
      }
    }
  }

  void copy_slot(int from, int to) {
    columns[to] = columns[from];
    charges[to] = charges[from];
    ceiling.vector[to] = ceiling.vector[from];
    ceiling.matrix[to] = ceiling.matrix[from];
    for (PerSlot& row : ceiling.matrix) {
      row[to] = row[from];
    }
  }
};

PYFASTSUB_END_KERNELS
