"""Processes that read scans, on this machine or on a cluster. A run survives their death."""
