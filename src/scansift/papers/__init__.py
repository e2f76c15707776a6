"""The methods and experiments that only the two papers' recipes use."""
