"""Running methods, oracles and checks on one instance."""
