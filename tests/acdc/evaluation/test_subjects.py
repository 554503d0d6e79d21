from acdc.evaluation.teams import (
    MAX_SUBJECTS,
    Performance,
    Respondent,
    Team,
    by_subject,
    group_subjects,
    team_outcomes,
)

MARKS = {"1": True, "0": False, "?": None}


def performance(kind, *marks):
    rows = [[MARKS[mark] for mark in row] for row in marks]
    members = tuple(Respondent(f"{kind}{n}", "") for n in range(len(rows)))
    return Performance(Team(kind, kind, members), rows, team_outcomes(rows))


def test_a_worked_table_by_subject():
    subjects = ["law", "Art", "law", "art ", "", "law"]
    teams = [performance("task_force", "100010", "0010?1"), performance("seed", "110000")]
    art, law, rest = by_subject(subjects, teams)
    assert [(s.name, s.questions) for s in (art, law, rest)] == [("Art", 2), ("law", 3), (None, 1)]
    force, seed = law.teams
    assert (force.scores["coverage"].count, seed.scores["coverage"].count) == (3, 1)
    assert [member.accuracy.count for member in force.members] == [1, 2]
    assert (seed.gains["coverage"].wins, art.teams[1].gains["coverage"].value) == (2, -0.5)
    assert (rest.teams[0].scores, rest.teams[0].unknown) == ({}, 1)


def test_questions_without_subjects_have_no_tables():
    assert group_subjects(["", " \n"]) == {}


def test_of_too_many_subjects_the_largest_stay_and_no_question_is_lost():
    subjects = [*map(str, range(200)), "x\x1b[2J" * 99, "x\x1b[2J" * 99]
    groups = group_subjects(subjects)
    assert len(groups) == MAX_SUBJECTS + 1
    assert sorted(place for places in groups.values() for place in places) == list(range(202))
    [name] = [name for name, places in groups.items() if places == [200, 201]]
    assert name.isprintable() and len(name) == 80
