"""AC/DC: merged language models, and the tasks that test them."""
