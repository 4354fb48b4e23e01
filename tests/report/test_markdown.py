"""Markdown, as an independent parser reads it."""

import random
import re

import pytest
from markdown_it import MarkdownIt

from descheduler.planning.explanation import explain
from descheduler.planning.planner import plan
from descheduler.planning.simulation import simulate
from descheduler.report.basis import Basis
from descheduler.report.markdown import as_markdown
from descheduler.report.page import Page
from descheduler.report.render import render
from testbed.builders import NOW
from tests.report.results import CLUSTER, MARKUP, MARKUP_AS_SHOWN, UNGUARDED, huge, marked_up, words

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PIECES = [
    *"`*_~|\\<>[]()!#&$@:-+=. \n",
    "``",
    "```",
    "1.",
    "a",
    "&lt;",
    "<b>",
    "www.a.b",
    "http://a",
    ":smile:",
    "GH-1",
]
LINKED_BY_GITHUB = re.compile(r"[@#$]|://|www\.|:\w+:|GH-\d")


def inlines(markdown):
    return [token.children for token in PARSER.parse(markdown) if token.type == "inline"]


def shown(children):
    return "".join(child.content for child in children)


def test_any_text_stays_text_wherever_it_stands():
    draw = random.Random(1)
    for _ in range(1500):
        text = "".join(draw.choices(PIECES, k=draw.randint(1, 6))).strip(" ") or "a"
        page = Page()
        page.heading(text)
        page.line(text)
        page.line(text, indent=2)
        page.line(text, indent=4)
        page.table([text], [[text]], "<")
        found = inlines(written := as_markdown(page))
        assert [shown(children) for children in found] == [words(text.replace("\n", r"\n"))] * 6, written
        for child in (child for children in found for child in children if child.type != "code_inline"):
            assert child.type == "text" and not LINKED_BY_GITHUB.search(child.content), written


def test_names_stay_text_in_every_result():
    cluster, rules = marked_up()
    explained = explain(cluster, rules, NOW, "shop", f"{MARKUP}-0")
    for result in (plan(cluster, rules, NOW), simulate(cluster, rules, NOW), explained):
        found = inlines(render(result, "markdown", Basis(policy_name=MARKUP, warnings=(MARKUP,))).decode())
        assert {child.type for line in found for child in line} <= {
            "text",
            "code_inline",
            "strong_open",
            "strong_close",
        }
        assert sum(MARKUP_AS_SHOWN in shown(line) for line in found) > 2


@pytest.mark.parametrize(
    "part",
    ["<strong>The cluster never comes to rest", ">Pending pods</td>", "<code>guards: {placement: Improve}</code>"],
)
def test_a_simulation_has_its_headline_tables_and_advice(part):
    assert part in PARSER.render(render(simulate(CLUSTER, UNGUARDED, NOW), "markdown").decode())


def test_a_huge_plan_fits_a_comment():
    assert len(render(huge()[1], "markdown")) < 5000
