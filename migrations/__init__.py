"""The SQL schema, and readers of other systems' data: spreadsheets and call detail records."""
