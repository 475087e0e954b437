"""The JSON API, and the HTTP plumbing that the console shares with it."""
