"""Summaries and plots of stored label sets."""
