"""What follows from recipes alone: what to rebuild, and which patches peers may yet want."""

from collections.abc import Collection, Container, Mapping

from acdc.models.values import Model

# Bounds the work that one record can ask of a node.
MAX_STEPS = 8


def rebuild_steps(
    model: Model, ancestors: Mapping[str, Model], held: Container[str]
) -> list[Model]:
    """The merges that lead from held models to `model`, in order; none if there is no short way."""
    steps: dict[str, Model] = {}
    seen = {model.id}

    def reach(child: Model) -> bool:
        for parent in child.recipe.parents:
            if parent in held or parent in steps:
                continue
            ancestor = ancestors.get(parent)
            if ancestor is None or ancestor.id != parent or parent in seen:
                return False
            seen.add(parent)
            if len(seen) > MAX_STEPS or not reach(ancestor):
                return False
        steps[child.id] = child
        return True

    return list(steps.values()) if reach(model) else []


def near_ancestors(ids: Collection[str], known: Mapping[str, Model], depth: int) -> list[str]:
    """Known ancestors up to `depth` generations back, the nearest first."""
    found: list[str] = []
    generation = set(ids) & known.keys()
    for _ in range(depth):
        parents = {parent for child in generation for parent in known[child].recipe.parents}
        generation = (parents & known.keys()).difference(ids, found)
        found += sorted(generation)
    return found
