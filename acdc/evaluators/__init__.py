"""Running the models that are being scored. No tensor library is loaded into the node itself."""

from acdc.evaluators.opening import KINDS, Evaluator, open_evaluator

__all__ = ["KINDS", "Evaluator", "open_evaluator"]
