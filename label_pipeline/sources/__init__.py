"""Where prices and universe tables come from."""
