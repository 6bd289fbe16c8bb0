"""SARIF has what GitHub's code scanning requires, and stays within its limits."""

import json
import re

import pytest

from tests.support.scanning import KEY, RULES
from vyre_tools import sarif


@pytest.fixture
def runs(scan):
    return lambda *args: json.loads(scan("--format", "sarif", *args).out)["runs"]


def rule_file(description):
    return f"[[rules]]\nid = 'r'\nregex = 'cat.*'\ndescription = {json.dumps(description)}\n"


def test_a_log_has_findings_rules_and_failures(scan, file):
    file("a b", f"é {KEY}")
    log = json.loads(scan("--rules", RULES, "--format", "sarif", "a b", "gone").out)
    (run,) = log["runs"]
    (result,), (rule,) = run["results"], run["tool"]["driver"]["rules"]
    assert (log["version"], result["ruleId"], result["level"]) == ("2.1.0", rule["id"], "error")
    assert result["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a%20b"},
        "region": {
            "startLine": 1,
            "startColumn": 3,
            "endLine": 1,
            "endColumn": 23,
            "byteOffset": 3,
            "byteLength": 20,
        },
    }
    assert not run["invocations"][0]["executionSuccessful"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("regex", "expected"),
    [
        ("é+", [1, 1, 1, 3]),
        (r"a\s+😀b", [1, 3, 2, 3]),
        (r"c+\r\n", [2, 3, 3, 1]),
        ("bc+", [2, 2, 2, 5003]),
    ],
)
def test_a_region_ends_after_its_last_character(runs, file, encoding, regex, expected):
    (run,) = runs("-e", regex, file("a", f"ééa\r\n😀b{'c' * 5000}\r\n".encode(encoding)))
    (result,) = run["results"]
    region = result["locations"][0]["physicalLocation"]["region"]
    assert [
        region[end + unit] for end in ("start", "end") for unit in ("Line", "Column")
    ] == expected


def test_every_rule_has_its_three_texts_within_the_limits(runs, file):
    file("rules", rule_file("First.\n" + "{" * 2000) + f"tags = {[*map(str, range(30))]}")
    (run,) = runs("--rules", "rules", "-e", "hunter2", "--redact", file("a", "cat\nhunter2"))
    long, bare = run["tool"]["driver"]["rules"]
    assert (long["shortDescription"]["text"], len(long["properties"]["tags"])) == ("First.", 20)
    assert re.fullmatch(r"First\.\n(\{\{){480,495}\.\.\.", long["fullDescription"]["text"])
    for key in ("shortDescription", "fullDescription", "help"):
        assert bare[key]["text"].startswith("Matches pattern-1")


@pytest.mark.parametrize(
    ("text", "written"),
    [("a[0] {0}", "a[0] {{0}}"), ("[a](1) {", r"\[a\](1) {{"), ("[a\\](b)", r"\[a\\\](b)")],
)
def test_text_makes_no_link_and_no_placeholder(runs, file, text, written):
    (run,) = runs("--rules", file("rules", rule_file(text)), file("a", "cat"))
    assert run["results"][0]["message"]["text"] == f"{written}: cat"
    assert run["tool"]["driver"]["rules"][0]["fullDescription"]["text"] == written


def test_a_match_makes_no_link_either(runs, file):
    (run,) = runs("-e", "cat.*", file("a", "cat[x](y)"))
    assert run["results"][0]["message"]["text"] == r"cat.*: cat\[x\](y)"


def test_line_hashes_follow_the_secret_and_are_keyed_when_redacted(runs, file, monkeypatch):
    def hashes(text, key, *options):
        monkeypatch.setenv("VYRE_FINGERPRINT_KEY", key * 16)
        (run,) = runs("--rules", RULES, *options, file("a", text))
        return [each["partialFingerprints"]["primaryLocationLineHash"] for each in run["results"]]

    first, second = hashes(f"{KEY}\n{KEY}", "a", "--redact")
    assert (first[-2:], second) == (":1", first[:-1] + "2")
    assert hashes(f"moved\n{KEY}", "a", "--redact") == [first]
    others = hashes(KEY[:-1] + "Z", "a", "--redact"), hashes(KEY, "b", "--redact"), hashes(KEY, "a")
    assert len({first, *(each for (each,) in others)}) == 4


@pytest.mark.parametrize(("text", "sizes"), [("", [0]), ("aab", [3]), ("aabbbba", [3, 3, 1])])
def test_too_many_results_for_a_run_go_on_in_another(scan, file, monkeypatch, text, sizes):
    monkeypatch.setattr(sarif, "MAX_RESULTS", 3)
    monkeypatch.setattr(sarif, "SHOWN_RESULTS", 3)
    outcome = scan("--format", "sarif", "-e", "a", "-e", "b", file("a", text + "."))
    runs = json.loads(outcome.out)["runs"]
    assert [len(run["results"]) for run in runs] == sizes
    assert len({str(run.get("automationDetails")) for run in runs}) == len(runs)
    assert ("GitHub shows" in outcome.err) == (len(sizes) > 1)
    for run in runs:
        described = {rule["id"] for rule in run["tool"]["driver"]["rules"]}
        assert described == {result["ruleId"] for result in run["results"]}
