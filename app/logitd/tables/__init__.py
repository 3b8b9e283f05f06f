"""Bytes, files and frames become columns. Polars is imported only by the readers that need it."""
