"""Vocabularies, and the index that searches them."""
