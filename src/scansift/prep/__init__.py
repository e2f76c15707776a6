"""Turn a volume into the upright, normalised slices that an encoder reads."""
