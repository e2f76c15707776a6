"""The page that sums up a cohort. It holds no path, no header's id and no picture."""
