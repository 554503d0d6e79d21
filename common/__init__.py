"""Plumbing that several packages need: errors, files, text and SQLite."""
