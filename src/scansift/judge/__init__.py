"""From pixels, physics and names to chances, and from chances to a status."""
