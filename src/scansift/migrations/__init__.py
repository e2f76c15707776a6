"""Open what earlier releases stored. Each module reads one old format."""
