"""Daily prices from Yahoo, kept in an archive that Yahoo's restatements cannot disturb."""
