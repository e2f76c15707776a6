"""Classify scans: from pixels, header and names to probabilities, a label and a status."""
