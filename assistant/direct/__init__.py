"""Direct mode: a deterministic command language. No model receives its input."""
