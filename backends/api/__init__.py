"""Models behind an HTTP API. The SDKs are slow to import, so their modules load on demand."""
