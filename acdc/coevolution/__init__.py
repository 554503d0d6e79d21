"""One node's coevolution of models and tasks.

All state is in the node's database. The classes that wrap its tables never commit: the steps that
use them do, so that each step is all or nothing, and a killed node repeats at most the steps in
flight.
"""
