"""Label tables in, safe tables out."""
