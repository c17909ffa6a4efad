"""The types that components and the engine exchange."""
