"""The page that accounts for a cohort. It holds no path, no header's id and no picture."""
