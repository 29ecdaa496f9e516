"""A tag for each word, or spans of a text: entities, chunks or parts of speech."""
