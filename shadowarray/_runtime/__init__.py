"""All mutable state: storage, pending nodes, hazards, sharing and caps."""
