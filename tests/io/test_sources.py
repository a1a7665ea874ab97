import pandas as pd
import pytest

from markovlab import io
from markovlab.core.errors import InputError

TRACK = "x,y\n0,0\n1,0\n1,1\n"
TWO = "id,x,y\n1,0,0\n1,1,0\n2,0,0\n2,0,1\n"


def facts(table, *columns):
    return table[["id", *columns]].drop_duplicates().to_numpy().tolist()


def test_files_are_named_by_stem_and_by_folder_where_stems_repeat(save, tmp_path):
    for name in ("a/10.csv", "a/2.v1.csv", "a/.hidden.csv", "a/notes.md", "b/10.csv"):
        save(TRACK, name)
    assert facts(io.read_positions(tmp_path / "a")) == [["2.v1"], ["10"]]
    assert facts(io.read_positions(tmp_path / "*/10.csv")) == [["a/10"], ["b/10"]]
    assert len(io.read_positions([tmp_path / "b", tmp_path / "b/10.csv"])) == 3
    with pytest.raises(InputError, match=r"no file .*c\.csv"):
        io.read_positions(tmp_path / "c.csv")


def test_folders_can_be_groups_and_are_never_merged_by_name(save, tmp_path):
    def folders(source):
        return io.read_positions(source, labels=["folder"])["folder"].unique().tolist()

    for name in ("wt/1.csv", "wt/2.csv", "mut/1.csv", "old/wt/1.csv"):
        save(TRACK, name)
    assert folders(tmp_path) == ["mut", "old/wt", "wt"]
    assert folders(tmp_path / "wt") == ["wt"]
    save(TRACK, "old/day2/3.csv")
    assert folders([tmp_path / "old", tmp_path / "mut"]) == ["old", "mut"]


def test_an_id_in_two_files_is_never_merged_or_split_unasked(save):
    paths = [save(TWO, "wt.csv"), save(TWO, "mutant.csv")]
    with pytest.raises(InputError, match=r"'1' is in both wt and mutant.*`separate`"):
        io.read_positions(paths)
    apart = io.read_positions(paths, separate=True, labels=["file"])
    assert facts(apart, "file")[1:3] == [["wt/2", "wt"], ["mutant/1", "mutant"]]
    together = io.to_steps(io.read_positions(paths, id="id")).report
    assert together[["segments", "steps"]].to_numpy().tolist() == [[2, 2], [2, 2]]


def test_a_sheet_names_files_and_describes_them(save):
    save(TRACK, "tracks/one.csv"), save(TRACK, "tracks/two.csv")
    rows = "007;tracks\\one.csv;=1+1;0,5\nNA;tracks/two.csv;<b>;2\n"
    sheet = save(f"My study\n\nAnimal;File name;Genotype;dose\n{rows}", "sheet.csv")
    table = io.read_positions(sheet=sheet, labels=["genotype"], covariates=["dose"])
    assert facts(table, "genotype", "dose") == [["007", "=1+1", 0.5], ["NA", "<b>", 2]]


def test_a_sheet_joins_on_ids_and_is_not_read_as_data(save, tmp_path):
    save(TWO)
    sheet = save("id,group\n2,b\n1,a\n3,a\n", "sheet.csv")
    table = io.read_positions(tmp_path, sheet=sheet, labels=["group"])
    assert facts(table, "group") == [["1", "a"], ["2", "b"]]
    assert "ids with no data: 3" in table.attrs["notes"][-1]


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("id,group\n1,a\n", "no row for 2"),
        ("id,group\n1,a\n1,b\n2,a\n", "conflicting rows for 1"),
        ("id,group\n1,a\n2,\n", "no 'group' for 2"),
        ("id,group\n1,a\n02,a\n", r"no row for 2\. Its ids with no data are 02\.$"),
        ("id,group\n01,a\n02,b\n", "no row for 1, 2. .* are 01, 02. Ids must match"),
        ("group,who\na,1\na,2\n", "needs a column 'id' or 'file'"),
        ("file,group\ngone.csv,a\n", "row 2, column 'file': 'gone.csv' is no file"),
        ("id,group\n1,a\n2,b\n".replace("group", "grupo"), "no column 'group'.*grupo"),
    ],
)
def test_bad_sheets(save, sheet, message):
    with pytest.raises(InputError, match=message):
        io.read_positions(save(TWO), sheet=save(sheet, "sheet.csv"), labels=["group"])


@pytest.mark.parametrize(
    "sheet",
    [
        "Fly,g\na,wt\nb,mut\n",
        "id,g\na.csv,wt\nb.csv,mut\n",
        "File,g\na.csv,wt\nb.csv,mut\n",
        "file,g\na,wt\ntracks/day2/b.csv,mut\n",
    ],
)
def test_a_sheet_may_name_the_files_of_a_folder_in_any_plain_way(save, tmp_path, sheet):
    save(TRACK, "tracks/a.csv"), save(TRACK, "tracks/day2/b.csv"), save("Fed.", "tracks/README.txt")
    table = io.read_positions(tmp_path / "tracks", sheet=save(sheet, "sheet.csv"), labels=["g"])
    assert facts(table, "g") == [["a", "wt"], ["b", "mut"]]


def test_a_name_that_several_files_share_is_refused(save):
    paths = [save(TRACK, "day1/a.csv"), save(TRACK, "day2/a.csv")]
    with pytest.raises(InputError, match=r"row 2.*name of several files"):
        io.read_positions(paths, sheet=save("file\na.csv\n", "sheet.csv"))


def test_the_numbers_of_a_sheet_follow_the_rules_of_any_table(save):
    def doses(first, **options):
        sheet = save(f'id,dose\n1,"{first}"\n2,500\n', "sheet.csv")
        table = io.read_positions(save(TWO), sheet=sheet, covariates=["dose"], **options)
        return table["dose"].unique().tolist()

    assert doses("1,000.5") == [1000.5, 500]
    assert doses("1,000", decimal=".") == [1000, 500]
    for cell, message in {"1,000": "`decimal`", "NA": "no 'dose' for 1", "5 mg": "not a n"}.items():
        with pytest.raises(InputError, match=message):
            doses(cell)


def test_a_column_that_may_hold_the_ids_is_pointed_out(save):
    path = save(TWO.replace("id", "who"))
    assert "one animal. If a column (who)" in io.read_positions(path).attrs["notes"][0]
    assert not io.read_positions(path, id="none", time="none").attrs["notes"]


@pytest.mark.parametrize("interval", ["1,5s", "0,5", "1,5 min"])
def test_a_comma_in_an_interval_is_not_dropped(save, interval):
    with pytest.raises(InputError, match="decimal point"):
        io.to_steps(io.read_positions(save(TRACK), fps=2), interval)


def test_a_paired_sheet_gives_one_animal_two_recordings(save):
    save(TRACK, "a.csv"), save(TRACK, "b.csv")
    sheet = save("id,file,phase\nm,a.csv,before\nm,b.csv,after\n", "sheet.csv")
    table = io.to_steps(io.read_positions(sheet=sheet, labels=["phase"])).table
    assert facts(table, "segment", "phase") == [["m", 1, "before"], ["m", 2, "after"]]


def test_one_file_cannot_be_two_animals(save):
    save(TRACK, "a.csv")
    with pytest.raises(InputError, match=r"a\.csv for m, n"):
        io.read_positions(sheet=save("id,file\nm,a.csv\nn,a.csv\n", "sheet.csv"))


def test_nothing_leads_from_one_condition_into_another():
    rows = pd.DataFrame({"id": "m", "phase": list("aabbaa"), "x": range(6), "y": 0})
    for data in (rows, rows.assign(time=[0, 1, 0, 1, 4, 5])):
        table = io.to_steps(io.read_positions(data, labels=["phase"]), 1).table
        assert table["step"].count() == 3


def labelled(usual, rare, **options):
    rows = pd.DataFrame({"id": range(4), "g": [usual] * 3 + [rare], "value": 1.0})
    return io.read_values(rows, labels=["g"], **options).table["g"].unique().tolist()


@pytest.mark.parametrize(
    "pair",
    [
        "control,contrl",
        "control,contorl",
        "control,contral",
        "control,controll",
        "wt,WT",
        "Rest,rest",
        "0.5,0.50",
        "wild_type,wild-type",
        "line1,Line_1",
        "mutant_2,mutnt_2",
    ],
)
def test_a_slip_in_a_label_stops_until_it_is_confirmed(pair):
    usual, rare = pair.split(",")
    with pytest.raises(InputError, match=rf"'{usual}' \(3 rows\) and '{rare}'.*`distinct`"):
        labelled(usual, rare)
    assert labelled(usual, rare, distinct=[rare]) == [usual, rare]


@pytest.mark.parametrize(
    "pair",
    [
        "AA,Aa",
        "AaBb,aabb",
        "A,a",
        "line1,line2",
        "line1,line10",
        "lineA,lineB",
        "male,female",
        "light,night",
        "+/+,+/-",
        "Cy/+,cy/+",
        "Gal4+,Gal4-",
        "Or42a,Or42b",
        "treated,untreated",
        "1-11,11-1",
        "stageIII,stageIV",
        "ACGT,AGCT",
        "1,-1",
        "fast,fist",
    ],
)
def test_real_labels_that_are_alike_need_no_option(pair):
    assert labelled(*pair.split(",")) == pair.split(",")


def test_spellings_that_look_the_same_are_one_label():
    assert labelled("w t", "w\xa0t ") == ["w t"]


def test_slips_are_found_in_symbols_factors_and_sheets(save):
    rows = pd.DataFrame({"value": [1, 2, 3], "act": ["rest", "rest", "Rest"]})
    for options in ({"values": "act", "symbols": True}, {"covariates": ["act"]}):
        with pytest.raises(InputError, match=r"'rest' .* and 'Rest'"):
            io.read_values(rows, **options)
    with pytest.raises(InputError, match="contrl"):
        sheet = save("id,g\n1,control\n2,contrl\n", "sheet.csv")
        io.read_positions(save(TWO), sheet=sheet, labels=["g"])


@pytest.mark.parametrize(
    ("other", "message"),
    [("x (cm),y\n0,0\n", "in mm, but b in cm"), ("t,x,y\n0,0,0\n", "time is absent")],
)
def test_files_that_do_not_go_together(save, other, message):
    with pytest.raises(InputError, match=message):
        io.read_positions([save("x (mm),y\n0,0\n", "a.csv"), save(other, "b.csv")])


def test_a_pattern_in_a_sheet_stands_for_its_files(tmp_path):
    for name in "wild_-_1", "wild_-_2", "wild_control_-_1":
        (tmp_path / f"{name}.csv").write_text("x,y\n0,0\n1,1\n")
    sheet = tmp_path / "lines.txt"
    sheet.write_text("file,line\nwild_-_*,wild\nwild_control_-_*.csv,control\n")
    for source in None, tmp_path / "*.csv":
        table = io.read_positions(source, sheet=sheet, labels=["line"])
        lines = table.groupby("id")["line"].first().to_dict()
        assert lines == {"wild_-_1": "wild", "wild_-_2": "wild", "wild_control_-_1": "control"}
    sheet.write_text("file,line\nwild_*,wild\nwild_control_*,control\n")
    with pytest.raises(InputError, match="conflicting rows for wild_control_-_1"):
        io.read_positions(None, sheet=sheet, labels=["line"])
