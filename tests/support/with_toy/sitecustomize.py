"""With this folder on PYTHONPATH, every process has the toy's entry in its registry."""

from node.domains.registry import DOMAINS, Entry

DOMAINS["toy"] = Entry("tests.support.toy:Toy", presets=("toy",))
