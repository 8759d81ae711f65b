"""The mergeable QR summary, and the rows that make it, in memory or partitioned."""
