"""From the paths that a user gives to scans."""
