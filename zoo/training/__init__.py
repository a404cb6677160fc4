"""The one trainer, and the recipes as data."""
