"""Linear model selection on a C++ core."""
