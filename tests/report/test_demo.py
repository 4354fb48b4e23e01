import json
import shlex

import pytest

from descheduler.cli.main import descheduler_app, execute


@pytest.fixture
def run(capsys):
    def output(*words, status=0):
        assert execute(descheduler_app(), [str(word) for word in words]) == status
        out, err = capsys.readouterr()
        assert status or not err
        return err if status else out

    return output


def total(simulation, figure):
    return sum(cycle[figure] for cycle in simulation["cycles"])


def test_guards_end_the_waste_and_the_loop_and_several_strategies_still_work(run):
    document = json.loads(run("demo", "-o", "json"))
    without, guarded = document["withoutGuards"], document["withGuards"]
    assert (without["ending"], total(without, "leftPending")) == ("loops", 1)
    assert "data/ReplicaSet/cache" in without["looping"]
    assert (guarded["ending"], total(guarded, "returned"), total(guarded, "leftPending")) == ("rests", 0, 0)
    assert len({each["strategy"] for cycle in guarded["cycles"] for each in cycle["evictions"]}) == 5


def test_the_single_replica_goes_down_without_guards_and_surges_with_them(run):
    document = json.loads(run("demo", "-o", "json"))
    without, guarded = (
        [
            (each["method"], each["outage"])
            for each in document[key]["cycles"][0]["evictions"]
            if "payments" in each["name"]
        ]
        for key in ("withoutGuards", "withGuards")
    )
    assert (without, guarded, document["withGuards"]["outages"]) == ([("evict", True)], [("surge", False)], 0)
    assert "Moved by surge, with no outage: shop/Deployment/payments" in run("demo")


def test_the_text_sets_both_runs_side_by_side_within_80_columns(run):
    lines = run("demo").splitlines()
    assert ["Comes", "to", "rest", "never", "yes"] in [line.split() for line in lines]
    assert max(map(len, lines)) <= 80


def test_the_report_sets_both_runs_side_by_side(run, show):
    page = show(run("demo", "-o", "html"))
    assert page.locator("#side-by-side tbody tr").first.inner_text().split() == ["Comes", "to", "rest", "never", "yes"]
    assert "Zone c is back" in page.inner_text("main") and "A guard is" in page.inner_text("main")
    assert page.locator("table:has(.bar)").count() == 2


def test_the_saved_files_give_the_same_simulation_and_the_suggested_commands_work(run, tmp_path):
    suggested = [shlex.split(line)[1:] for line in run("demo", "--save", tmp_path / "a folder").splitlines()[1:]]
    assert [words[0] for words in suggested] == ["plan", "explain", "simulate"]
    planned, explained, simulated = (
        json.loads(run(*words, "-o", "json", "--now=2026-01-06T08:00:00Z")) for words in suggested
    )
    assert planned["evictions"] == simulated["cycles"][0]["evictions"]
    assert explained["fate"] == "pending"
    assert simulated == json.loads(run("demo", "-o", "json"))["withGuards"]


def test_saving_again_is_harmless_but_never_overwrites_a_file_of_yours(run, tmp_path):
    run("demo", "--save", tmp_path)
    run("demo", "--save", tmp_path)
    (tmp_path / "policy.yaml").write_text("mine")
    assert "policy.yaml exists and is not the demo's" in run("demo", "--save", tmp_path, status=1)
    assert (tmp_path / "policy.yaml").read_text() == "mine"


def test_saving_under_a_file_is_a_clear_error(run, tmp_path):
    (tmp_path / "file").touch()
    assert "cannot save the demo" in run("demo", "--save", tmp_path / "file", status=1)
