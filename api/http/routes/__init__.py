"""Each module here has a `router`, and the server serves them all."""
