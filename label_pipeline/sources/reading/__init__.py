"""The steps that read a user's table: open it, find the header, parse the values, reshape."""
