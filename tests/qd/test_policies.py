from collections import Counter
from random import Random

from hypothesis import given
from hypothesis import strategies as st

from qd import Archive, Elite, Grid
from qd.policies import choose_target, displacing, into_empty_cells, most_promising

GRID = Grid(((1.0, 2.0, 3.0), (1.0, 2.0)))

elites = st.builds(
    Elite,
    cell=st.integers(0, GRID.size - 1),
    fitness=st.floats(-100, 100),
    id=st.text("ab", max_size=3),
    solution=st.none(),
    author=st.sampled_from("xyz"),
)


def elite(cell, fitness, author=""):
    return Elite(cell, fitness, f"{cell} {fitness}", None, author)


@given(st.lists(elites, min_size=1), st.integers())
def test_a_parent_lies_in_or_beside_its_target(held, seed):
    archive = Archive(held)
    target, parent = choose_target(archive, GRID, {}, Random(seed))
    assert parent == archive.get(parent.cell)
    steps = zip(GRID.coordinates(target), GRID.coordinates(parent.cell), strict=True)
    assert sum(abs(a - b) for a, b in steps) <= 1


def test_calls_aim_at_empty_and_weak_cells_until_they_keep_missing():
    line, random = Grid(((1.0, 2.0, 3.0),)), Random(1)
    archive = Archive([elite(1, 4.0), elite(2, 2.0)])

    def aims(misses):
        return Counter(choose_target(archive, line, misses, random)[0] for _ in range(2000))

    fresh, weary = aims({}), aims({0: 100})
    assert fresh[0] > fresh[2] > 3 * fresh[1] > 0
    assert weary[0] < weary[1] < weary[2]


def test_only_displacing_takes_a_full_cell():
    archive, arrivals = (
        Archive([elite(0, 1.0), elite(1, 1.0)]),
        [elite(n, n + 1.0) for n in range(3)],
    )
    assert into_empty_cells(archive, arrivals) == arrivals[2:]
    assert displacing(archive, arrivals) == arrivals[1:]


def test_claims_go_by_their_gain_and_a_refuted_author_goes_last():
    archive = Archive([elite(0, 5.0), elite(1, 1.0)])
    slight, great, lie = elite(0, 6.0, "x"), elite(1, 4.0, "x"), elite(2, 9.0, "y")
    claims = [slight, great, lie, elite(1, 2.0, "z")]
    assert most_promising(claims, archive, {}) == [lie, great, slight]
    assert most_promising(claims, archive, {"y": 1}) == [great, slight, lie]


@given(st.lists(elites), st.lists(elites), st.randoms(use_true_random=False))
def test_the_order_of_claims_does_not_matter(held, claims, random):
    shuffled = random.sample(claims, len(claims))
    first, second = (most_promising(each, Archive(held), {}) for each in (claims, shuffled))
    assert [(e.cell, e.id, e.author) for e in sorted(first, key=lambda e: e.cell)] == [
        (e.cell, e.id, e.author) for e in sorted(second, key=lambda e: e.cell)
    ]
