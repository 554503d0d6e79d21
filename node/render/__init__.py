"""Summaries for the terminal. Peers' text goes in as `Text`, so it is never read as markup."""
