"""Request models and parameter types that HTTP routes and console pages share."""
