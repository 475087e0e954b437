"""The history read model: its tables, and every query that reads them."""
