from benchmarks.hills import split


def write(folder, **sources):
    folder.mkdir()
    for name, source in sources.items():
        (folder / f"{name}.red").write_text(source)


def test_a_small_hill_is_dealt_into_halves_and_tuning_never_sees_the_test_half(tmp_path):
    write(tmp_path / "nano", **{f"w{number}": "jmp 0" for number in range(12)})
    training, test = sets = split(tmp_path, "nano")
    assert len(training) == len(test) == 6
    assert {*training, *test} == set((tmp_path / "nano").iterdir())
    tuning, validation = sets.for_tuning()
    assert len(validation) == 2
    assert sorted([*tuning, *validation]) == sorted(training)


def test_versions_of_a_benchmark_warrior_are_left_out_of_training(tmp_path):
    stone = "spl 0\nadd #{}, 1\nmov 2, 0\njmp -2"
    write(tmp_path / "benchmark", a=";name Gravel II\n" + stone.format(4))
    write(
        tmp_path / "hill",
        rewritten=";name Gravel v3.1\nmov 0, 1",
        retuned=";name Shingle\n" + stone.format(3044),
        unrelated=";name Moss\nspl 1\nmov }0, >1\ndjn -1, <9",
    )
    assert [path.stem for path in split(tmp_path, "94nop").training] == ["unrelated"]
