"""Each module here has a `router`, and the console serves them all."""
