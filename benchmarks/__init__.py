"""Timings against other ways of doing the same work."""
