"""Find bad scans, by faults that show in the scan alone and by comparison with good references."""
