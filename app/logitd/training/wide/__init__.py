"""Models with text, tags, very many levels or a sparse matrix: their vocabulary, and their fit."""
