# cython: language_level=3, boundscheck=False, wraparound=False, cdivision=True


def sweep_all(double[:, ::1] gram, double[::1] best):
    """Visit the subsets in Gray-code order, sweeping one column of [X y]'[X y] in or out a step."""
    cdef int p = gram.shape[0] - 1, size = 0, i, j, k
    cdef long long step, inside = 0
    cdef double pivot, multiple
    for step in range(1, 1LL << p):
        k = 0
        while not (step >> k) & 1:
            k += 1
        inside ^= 1LL << k
        size += 1 if (inside >> k) & 1 else -1
        pivot = 1 / gram[k, k]
        for i in range(p + 1):
            if i != k:
                multiple = gram[i, k] * pivot
                for j in range(p + 1):
                    gram[i, j] -= multiple * gram[k, j]
                gram[i, k] = -multiple
        for j in range(p + 1):
            gram[k, j] *= pivot
        gram[k, k] = pivot
        best[size] = min(best[size], gram[p, p])
