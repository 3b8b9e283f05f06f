"""After release: counts of live traffic, the journal, outcomes and performance. It knows nothing of HTTP."""
