"""The JSON response models that HTTP, the command line and the webhook share."""
