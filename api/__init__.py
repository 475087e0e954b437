"""The interfaces: the HTTP API, the web console and the command line."""
