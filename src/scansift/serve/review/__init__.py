"""The live review page."""
