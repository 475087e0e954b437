"""File import and export: phones as spreadsheets, and the whole configuration as YAML."""
