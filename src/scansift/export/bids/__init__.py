"""A BIDS data set that follows a catalogue: place, complete, name and link its scans."""
