"""Bad input and options that would answer another question each get one message."""

from pathlib import Path

import click
import pytest

from markovlab.cli import markovlab


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit gone.csv", "no file gone.csv"),
        ("fit", "No data"),
        ("fit d.csv --value sise", "Did you mean 'size'"),
        ("fit d.csv --value call", "--family categorical"),
        ("fit d.csv --value size --family normel", "Did you mean 'normal'"),
        ("fit d.csv --value size --family poisson", "of individual 000"),
        ("fit d.csv --value size --states 99", "limit"),
        ("fit d.csv --shared mean", "step.mean or angle.mean"),
        ("fit d.csv --value size --fix rate=1", "Unknown parameter"),
        ("fit d.csv --interval 1min", "--time or --fps"),
        ("fit d.csv --transitions ~dark", "'dark'"),
        ("fit d.csv --decode d.csv", "would overwrite"),
        ("fit d.csv --decode s.xlsx", ".csv, .tsv or .parquet"),
        ("fit d.csv --by-individual d.csv", "--by-individual would overwrite"),
        ("fit d.csv --value size --random maen", "Did you mean 'mean'"),
        ("fit d.csv --value size --initial first", "choices are: auto, stationary, free"),
        ("fit d.csv --value size --initial 1,0,0", "Give 2 initial probabilities"),
        ("compare d.csv --value size --by line --random none --equal spread", "--random"),
        ("fit d.csv --save d.csv/r.json", "not a writable folder"),
        ("compare d.csv --value size", "--by"),
        ("compare d.csv --by line --group c", "Unknown group"),
        ("compare d.csv --by line --equal trans", "transitions"),
        ("show d.csv", "Cannot load"),
        ("run .", "config.yaml"),
        ("verify d.csv", "d.csv"),
    ],
)
def test_bad_input_is_one_message(run, line, message):
    error = run(line, code=1)
    assert error.count("Error:") == 1
    assert message in error


@pytest.mark.parametrize(
    "options",
    [
        "--order 1 --states 2",
        "--order 1 --random all",
        "--fix sd",
        "--degrees",
        "--family normal --family gamma",
        "--scale 5",
    ],
)
def test_options_that_do_not_go_together(run, options):
    assert "Usage:" in run(f"fit d.csv --value size {options}", code=2)


@pytest.mark.parametrize("name", markovlab.commands)
def test_no_option_is_silently_overridden(run, name):
    for option in markovlab.commands[name].params:
        if isinstance(option, click.Option) and not option.multiple:
            flag = option.opts[0]
            if not option.is_flag:
                assert f"Give {flag} once" in run(f"{name} d.csv {flag} 1 {flag}=2", code=2)
            for opposite in option.secondary_opts:
                assert f"{opposite} once" in run(f"{name} d.csv {flag} {opposite}", code=2)


def test_slips_that_would_answer_another_question_are_refused(run):
    Path("sheet.csv").write_text("id,line\n" + "".join(f"00{i},{i // 3}\n" for i in range(6)))
    for command in ("compare", "power"):
        assert "--by" in run(f"{command} d.csv --sheet sheet.csv", code=2)
    swapped = "fit d.csv --value step --value angle --family vonmises --family gamma"
    assert "A step is no angle" in run(swapped, code=2)
