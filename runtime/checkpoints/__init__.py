"""Models on disk: their cards, terms and loading."""
