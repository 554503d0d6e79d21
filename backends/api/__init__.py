"""Models behind an HTTP API. Each module imports its SDK, so import them only when needed."""
