"""Forms that write manifests, so that the Console and `apply` share every check and action."""
