"""The use cases, each written once, and all authorization. Interfaces only adapt to them."""
