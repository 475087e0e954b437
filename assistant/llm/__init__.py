"""The client of the model service, and its message format."""
