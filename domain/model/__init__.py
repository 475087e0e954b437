"""The entity kinds, their field declarations, and the configuration that holds them."""
