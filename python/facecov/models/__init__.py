"""Model cards, packs, and finding their weights."""
