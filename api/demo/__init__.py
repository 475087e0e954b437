"""`switchbook demo`: a fictional company on embedded PostgreSQL and Asterisk servers."""
