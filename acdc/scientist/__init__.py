"""Writers of new tasks: an LLM, or templates whose parameters vary."""

from acdc.scientist.genetic import GeneticScientist
from acdc.scientist.interface import Proposal, Scientist
from acdc.scientist.llm import LlmScientist
from acdc.scientist.settings import ScientistSettings

__all__ = ["GeneticScientist", "LlmScientist", "Proposal", "Scientist", "ScientistSettings"]
