"""What only the two papers' recipes use."""
