"""From reviewed rows to a BIDS data set: select, convert, complete, name and store."""
