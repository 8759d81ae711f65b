"""The pictures. They take tables and arrays, not estimators, and import matplotlib on use."""
