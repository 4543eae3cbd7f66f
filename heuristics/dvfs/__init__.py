"""The online simulator, its allocators and its on/off policies."""
