"""The lasting record behind a results folder."""
