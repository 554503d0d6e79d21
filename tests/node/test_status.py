from node.progress import Progress
from node.run.status import Status


def line(dropped):
    return str(Status(Progress(backend="genetic", state="active"), peers=2, dropped=dropped))


def test_the_line_shows_what_peers_did_wrong_but_not_their_silence():
    assert line({"stalled": 7}) == line({})
    assert line({"stalled": 7, "flood": 2}) == f"{line({})} | dropped: flood 2"
