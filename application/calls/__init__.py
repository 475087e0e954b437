"""Call queries, CDR imports, recordings and retention."""
