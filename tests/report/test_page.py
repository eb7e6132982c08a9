"""The answer on one page: what it recommends, and that it keeps every doubt."""

import re
from dataclasses import replace
from typing import get_args

import pypdfium2
import pytest

from heptare.core.spec import Workload
from heptare.inputs.doubts import Doubt, Harmless
from heptare.inputs.measurements import Note
from heptare.report import plots, render, terminal
from heptare.report.document import Bullets, Heading, Paragraph
from heptare.report.page import page_of, wording
from heptare.report.page.caveats import ONLY_IN_FULL
from heptare.report.summary import Summary
from support.board_campaigns import (
    ABILITIES,
    FLEET,
    PLAN,
    Board,
    fleet_with_two_kernels,
    too_noisy,
    with_kernels,
)
from support.made_up import MadeUp
from support.made_up_attempts import NO_NESTING, attempts, container, untried
from support.pages import flat, printed
from support.site import CHECKOUT, shell_workload
from support.tables import AWKWARD_ARM, analyzed, grid, noise, read, saved

JARGON = re.compile(r"\b(arms?|within)\b", re.IGNORECASE)
SAMPLE = CHECKOUT / "tests/samples/format-2"


def sheets(result):
    with pypdfium2.PdfDocument(render(result, "pdf")) as document:
        return [flat(sheet.get_textpage().get_text_bounded()) for sheet in document]


def measured(folder, cost_pct, **abilities):
    every = {"native": attempts(), **abilities, "control": attempts()}
    return Board(folder, every).measure("wn1", cost_pct).result()


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    return fleet_with_two_kernels(tmp_path_factory.mktemp("fleet")).result()


def test_terminal_pdf_and_html_give_the_same_answer_in_the_readers_words(fleet):
    (sheet,) = sheets(fleet)
    top = flat(re.search(r"(?s)<main>.*</main>", render(fleet, "html").decode())[0])
    worst = fleet.headlines.query("arm == 'docker' and kernel == 'stock'").overhead_pct.max()
    for text in (printed(fleet), sheet, re.sub(r"<[^>]*>", " ", top)):
        assert "Use apptainer or podman. With apptainer you can afford the hardened" in text
        assert "for jobs of 60 min at 64 slots on 15 nodes" in text
        assert "docker is over budget on milan" in text
        assert "Jobs in podman lose io_uring" in text
        assert f"{worst:+.2f}%" in text
        assert "control (native again)" in text
        assert not JARGON.search(text)
    for text in (sheet, top):
        assert "Containers for the 2027 pledge" in text
        assert re.search(r"Example Tier-2 . Measured (on|from) \d+ \w+ 20\d\d", text)
        assert "still allows reading the home folder" in text


def test_the_loss_is_that_of_the_whole_fleet(fleet):
    costs = {"rome": 0.014, "milan": 0.035, "icelake": 0.014}
    nodes = {kind: kind.nodes * (1 - 1 / (1 + costs[kind.name])) for kind in FLEET}
    row = re.search(r"docker .*? over budget milan (\S+) \+/-\S+ (\S+) ", sheets(fleet)[0])
    assert float(row[1]) == pytest.approx(sum(nodes.values()), rel=0.08)
    assert float(row[2]) == pytest.approx(sum(k.hs23 * n for k, n in nodes.items()), rel=0.08)


def test_a_loss_that_lacks_a_measured_node_type_is_not_given(tmp_path):
    rows = grid(node_type=["EPYC 7452", "EPYC 7763"], round=range(6), arm=["native", "docker"])
    rows = rows.assign(node=rows.node_type, wall_s=100 * 1.05 ** (rows.arm == "docker"))
    rows = rows.assign(wall_s=rows.wall_s * noise(rows)).query(
        "arm == 'native' or node < 'EPYC 77'"
    )
    (docker,) = page_of(analyzed(saved(tmp_path, rows), fleet=FLEET[:2])).choices
    assert (docker.standing, docker.loss) == ("over budget", None)


def test_where_nothing_is_decided_it_says_what_would_decide(tmp_path):
    result = too_noisy(tmp_path).result()
    more = result.headlines.more_needed.max()
    assert f"heptare resume {tmp_path}" not in sheets(result)[0]
    for text in (flat(terminal.render_answer(result)), sheets(result)[0]):
        assert "No choice can be recommended yet." in text
        assert f"about {more} more rounds" in text


@pytest.mark.parametrize(
    ("cost_pct", "abilities", "recommendation"),
    [
        ({"a": 0.1, "b": 1}, {"a": container(**NO_NESTING), "b": container()}, "Use b."),
        ({"a": 2.0, "b": 1}, {"a": container(), "b": container(read_home={})}, "Use b."),
        ({"a": 0.1, "b": 1}, {"a": container(read_home={}), "b": container()}, "Use b."),
        ({"a": 0.1, "b": 1}, {"a": container(), "b": container()}, "Use a or b."),
        ({}, {"a": container(cvmfs=untried())}, "Use a, once a pilot has run in it."),
        ({}, {"a": attempts()}, "You can afford a, though with no more protection than native."),
        ({"a": -3}, {"a": attempts()}, "Jobs run faster with a than with native."),
        ({"a": 2.0}, {"a": container()}, "No choice can be recommended yet."),
        ({"a": 5}, {"a": container()}, "None of these choices can be recommended."),
        ({}, {"a": container(**NO_NESTING)}, "None of these choices can be recommended."),
    ],
)
def test_only_what_fits_and_lets_pilots_start_is_recommended(
    tmp_path, cost_pct, abilities, recommendation
):
    assert page_of(measured(tmp_path, cost_pct, **abilities)).recommendation == recommendation


def test_a_choice_that_is_nearly_decided_is_told_from_one_that_is_far_from_it(tmp_path):
    rows = grid(round=range(6), arm=["native", "near", "far"])
    swing = (rows["round"] % 2 * 2 - 1) * rows.arm.map({"native": 0, "near": 1.3, "far": 9})
    rows["wall_s"] = 100.013 + swing + rows.arm.map({"native": 0, "near": 0.6, "far": 1.9})
    text = printed(analyzed(saved(tmp_path, rows)))
    assert "from about 1 more round for near to over 100 more rounds for far" in text


def test_the_admin_is_told_the_cure_for_stopped_pilots(tmp_path):
    text = printed(measured(tmp_path, {}, docker=container(**NO_NESTING)))
    assert "pilots cannot start in docker (cure: nesting = true)" in text
    assert re.search(r"docker \S+% \S+ to \S+ stops pilots", text)


@pytest.mark.parametrize(
    ("kernel_pct", "changed", "words"),
    [
        (0.3, {}, "You can afford the hardened kernel as well."),
        (1.0, {}, "The hardened kernel is affordable by itself, but perhaps not in addition."),
        (1.4, {}, "The hardened kernel is affordable by itself, but together they cost +2.4"),
        (2.0, {}, "The hardened kernel cannot be recommended yet."),
        (4.0, {}, "The hardened kernel costs too much."),
        (0.3, NO_NESTING, "Do not move to the hardened kernel: it stops pilots."),
    ],
)
def test_a_kernel_and_a_runtime_must_also_fit_together(tmp_path, kernel_pct, changed, words):
    changed = {"hardened": {"apptainer": container(**changed)}}
    result = with_kernels(tmp_path, {"apptainer": 1, "hardened": kernel_pct}, changed)
    assert page_of(result).recommendation.startswith(f"Use apptainer. {words}")
    assert ("fits alone" in printed(result)) == (kernel_pct >= 1)


def test_a_withheld_verdict_is_not_recommended_and_its_cause_is_named(tmp_path):
    made = Board(tmp_path, ABILITIES, fleet=FLEET).measure("wn1", {})
    text = printed(made.result())
    assert "No choice can be recommended yet." in text
    assert "Nothing was measured on milan and icelake of the fleet, so no loss" in text


def test_a_choice_that_fits_at_full_load_is_still_named_where_it_is_over(tmp_path):
    rows = grid(slots=[1, 8], round=range(6), arm=["native", "docker"])
    slower = 1.1 ** ((rows.arm == "docker") & (rows.slots == 1))
    result = analyzed(saved(tmp_path, rows.assign(wall_s=1000 * slower * noise(rows))))
    assert "Over budget all the same: docker at 1 slot." in printed(result)


def test_with_no_room_every_doubt_is_still_named(fleet):
    kinds = [kind for kind in (*Doubt, *get_args(Harmless)) if kind not in ONLY_IN_FULL]
    crowded = replace(fleet, notes=[Note(kind, "Many words. " * 20) for kind in kinds])
    (sheet,) = sheets(crowded)
    for text in (flat(terminal.render_answer(crowded)), sheet):
        for kind in (kind for kind in kinds if kind not in wording.TEXTS):
            assert wording.brief_of(kind) in text
    assert not any(
        JARGON.search(wording.brief_of(k))
        for k in kinds
        if k is not Doubt.MIXED_ARMS and k != "other-arms"
    )


def test_a_campaign_with_many_faults_keeps_them_all_in_30_lines():
    result = analyzed(SAMPLE)
    text = printed(result)
    for caveat in page_of(result).caveats:
        assert flat(caveat.text) in text or caveat.brief in text
    assert "missing could not run on vm" in text
    assert "6 of 6 trials of other-output invalid" in text


def test_a_control_that_differs_stands_above_the_recommendation(tmp_path):
    text = printed(measured(tmp_path, {"control": 5}, docker=container()))
    assert text.startswith("WARNING: control is native under another name")
    assert "No choice can be recommended yet." in text


def test_emulated_times_are_marked_on_the_page_and_on_its_plot(tmp_path):
    made = MadeUp(tmp_path, ["native", "docker"])
    made.attempt([{"native": 100, "docker": 100 * each} for each in noise(range(6))], emulated=True)
    result = made.result()
    assert "WARNING: The CPU of wn1 is emulated" in sheets(result)[0]
    assert plots.for_page(page_of(result), result)[1].get_suptitle().startswith("Emulated")


def test_several_node_types_share_one_sentence_about_slots(tmp_path):
    rows = grid(node_type=["7452", "7763"], slots=[1, 2, 4, 8], round=range(6), arm=["native"])
    cores = rows.node_type.map({"7452": 2, "7763": 4})
    rows = rows.assign(node=rows.node_type, wall_s=100 * (rows.slots / cores).clip(lower=1) ** 1.2)
    path = saved(tmp_path, rows.assign(wall_s=rows.wall_s * noise(rows)))
    text = page_of(analyzed(path, fleet=FLEET[:2])).slots
    assert re.search(r": 2 on rome \(\d.*\) and 4 on milan \(\d.*\)\.$", text)


def test_two_campaigns_get_a_sentence_about_the_change(tmp_path):
    rows = grid(node=list("abcde"), arm=["native"])
    june = saved(tmp_path, rows.assign(wall_s=1000 * noise(rows)), "june.csv")
    july = saved(tmp_path, rows.assign(wall_s=1100 * noise(rows, seed=2)), "july.csv")
    result = analyzed(june, july, compare="campaign")
    assert page_of(result).recommendation == f"Jobs are slower in {july} than in {june}."


def test_a_start_alone_is_given_in_milliseconds_and_recommends_nothing(tmp_path):
    made = MadeUp(tmp_path, ["native", "docker"], [Workload("job", ["x"], built_in="startup")])
    made.attempt([{"native": 0.01, "docker": 0.31 + more} for more in (-0.001, 0, 0.001)])
    text = printed(made.result())
    assert "nothing is recommended" in text
    assert "docker +300.0 ms" in text


def test_the_pdf_stays_one_page_and_keeps_names_as_text(tmp_path):
    names = [
        AWKWARD_ARM,
        "<font size=99>&amp;\u0107\u4e2d",
        "y" * 200,
        *map("a{}".format, range(40)),
    ]
    rows = grid(round=range(3), arm=["native", *names])
    (sheet,) = sheets(
        analyzed(saved(tmp_path, rows.assign(wall_s=1.1 ** (rows.arm != "native") * noise(rows))))
    )
    assert AWKWARD_ARM in sheet
    assert "<font size=99>&amp;\u0107<U+4E2D>" in sheet
    assert "27 more choices" in sheet


def test_a_summary_takes_as_many_sheets_as_it_needs(fleet):
    parts = [Paragraph("The answer.", "answer"), Heading("Jobs"), Bullets(["one line"] * 100)]
    first, last = sheets(Summary(parts, fleet.table, [Note("skipped", "The last note.")], []))
    assert ("The answer." in first, "The last note." in last) == (True, True)


def test_the_pdf_of_a_table_without_dates_has_the_day_it_was_written():
    result = analyzed(CHECKOUT / "analysis/bilanovic-2017.csv")
    (sheet,) = sheets(result)
    assert re.search(r"What job isolation costs Report of \d+ \w+ 20\d\d", sheet)
    assert "bilanovic-2017.csv" in sheet
    assert not JARGON.search(sheet.partition("read from")[0])


def test_a_saved_answer_is_not_taken_for_timings(tmp_path):
    rows = grid(round=range(6), arm=["native", "docker"])
    path = saved(tmp_path, rows.assign(wall_s=100 * noise(rows)))
    saved(tmp_path, terminal.render_answer(analyzed(path)), "answer.txt")
    assert read(tmp_path).paths == [path]


def test_commands_print_the_answer_and_the_commands_that_they_name_work(site):
    site.full = False
    answer = site.run(f"{PLAN}rounds = 2\n{shell_workload('true')}[arms.native]\n").stdout
    assert answer.count("\n") <= 30
    assert "How each arm isolates" not in answer + site.heptare("analyze", site.out).stdout
    to_pdf, to_full = (line.split()[1:] for line in re.findall(r"(?m)^ +(heptare .*)  #", answer))
    assert "How each arm isolates" in site.heptare(*to_full).stdout
    assert "How each arm isolates" in site.heptare("resume", site.out, "--full").stdout
    assert "How each arm isolates" in site.heptare("analyze", site.out, "--by", "node").stdout
    site.heptare(*to_pdf)
    with pypdfium2.PdfDocument(site.folder / "board.pdf") as document:
        assert document.get_metadata_value("Title") == "Containers for the 2027 pledge"


@pytest.mark.parametrize("line", ['title = "two\\nlines"', f'site = "{"x" * 201}"'])
def test_a_title_or_site_that_is_no_short_line_gets_a_cause_and_a_fix(site, line):
    cause, *_, fix = site.run(f"{line}\n[arms.native]\n", "--dry-run", status=2).stderr.splitlines()
    assert line.split()[0] in cause
    assert fix.startswith("  fix: ")


def test_a_title_may_be_changed_after_the_campaign_and_nothing_else(tmp_path):
    made = Board(tmp_path).measure("wn1", {})
    (tmp_path / "plan.toml").write_text('title = "Another\\u001b title"\n')
    page = page_of(made.result())
    assert (page.title, page.site, page.alarms) == ("Another  title", "", [])
    (tmp_path / "plan.toml").write_text("budget_pct = 9\n")
    assert "was edited (budget_pct)" in page_of(made.result()).alarms[0]
    (tmp_path / "plan.toml").unlink()
    assert page_of(made.result()).site == "Example Tier-2"


def test_with_native_alone_the_slot_count_is_the_answer(tmp_path):
    rows = grid(slots=[1, 2, 4, 8], round=range(6), arm=["native"])
    rows = rows.assign(wall_s=100 * (rows.slots / 4).clip(lower=1) ** 1.2 * noise(rows))
    result = analyzed(saved(tmp_path, rows))
    assert printed(result).startswith("Run 4 slots")
    assert re.search(r"A job took 2\d\d\.\d s at 8 slots", printed(result))
    assert "Run 4 slots" in sheets(result)[0]
