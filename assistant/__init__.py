"""The assistant and direct mode. They read and draft; neither can commit."""
