"""From the rows of a catalogue to files: one conversion, under both BIDS and named files."""
