"""Tokens <-> characters, windows and sentences."""
