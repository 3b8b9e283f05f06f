"""Versions and releases, in a folder or a bucket."""
