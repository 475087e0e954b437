"""Changes on trial: listing, keeping and reverting them at expiry."""
