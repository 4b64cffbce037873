"""A module per chapter of the standard. Each function checks, then records."""
