"""Text on its way in: files, folders and named corpora become documents, symbols and n-gram counts."""
