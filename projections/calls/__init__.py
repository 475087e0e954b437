"""The call warehouse: loading CDRs, querying calls, and matching recordings to them."""
