"""The web console: pages rendered on the server, and a little JavaScript."""
