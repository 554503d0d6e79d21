"""Programs that run inside the sandbox. They travel as text, each after `values.py`."""
