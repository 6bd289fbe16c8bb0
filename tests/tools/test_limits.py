"""Past a limit of docs/stability.md comes a refusal that names it, within 2 GB of memory."""

import pytest

from tests.support.processes import capped
from tests.support.specs import elementwise, one_pass, write

COPY = "def main():\n    y[0] = x[0]"


def spec(text, helpers=()):
    files = {f"specs/helpers/h{k}.toml": helper for k, helper in enumerate(helpers)}
    return "generate --specs specs --out my_ops", files | {"specs/lab/op/spec.toml": text}


def scan(option, text):
    return f"scan {option} given given", {"given": text}


def rule(text):
    return scan("--rules", f'[[rule]]\nid = "r"\n{text}')


def doubling_calls():
    steps = (f"def f{k + 1}(a):\n    return f{k}(a) ^ f{k}(a + 1)\n" for k in range(29))
    return "def f0(a):\n    return a * a\n" + "".join(steps) + "def op(a, b):\n    return f29(a)"


def doubling_sizes():
    steps = "".join(f"N{k + 1} = N{k} + N{k}\n" for k in range(60))
    return f"N0 = len(x)\n{steps}def main():\n    y[0] = N60"


def doubling_passes():
    links = [f'helpers = ["h{k}"]\n' + f'[[passes]]\nhelper = "h{k}"\n' * 99 for k in range(1, 7)]
    text = one_pass(COPY, 'helpers = ["h0"]', '[[passes]]\nhelper = "h0"')
    return spec(text, [*links, '[[passes]]\nclear = "y"'])


CASES = {
    "is over 2 MiB": lambda: spec("#" * (3 << 20)),
    "nest deeper than 32": lambda: spec("a = " + "[" * 100_000),
    "'k100' is not a key": lambda: spec("".join(f"k{k} = 1\n" for k in range(150_000))),
    "nests too deeply": lambda: spec(elementwise("+".join("a" * 90_000))),
    "'nope' is not defined": lambda: spec(one_pass(COPY + "\n    y[0] = nope" * 10_000)),
    "unrolls to over 100,000": lambda: spec(
        one_pass(COPY + "\n    z = [[k for k in unroll(4096)] for j in unroll(4096)]")
    ),
    "has over 100,000 nodes": lambda: spec(one_pass(doubling_sizes())),
    "has over 500,000 nodes": lambda: spec(elementwise(doubling_calls())),
    "over 16 deep": lambda: spec(
        one_pass(COPY, 'helpers = ["h0"]'), [f'helpers = ["h{k + 1}"]' for k in range(1200)]
    ),
    "over 1,024 passes": doubling_passes,
    "is over 8 MiB": lambda: ("scan --rules /dev/zero", {}),
    "hex is over 100,000": lambda: rule(f'patterns.a.hex = "{"0? " * 2_000_000}"'),
    "condition is over 20,000": lambda: rule(f'condition = "{"filesize > 0 or " * 9999}"'),
    "condition nests too deeply": lambda: rule(f'condition = "{"not " * 4000}filesize > 0"'),
    "is over 16 MiB": lambda: ("scan -f /dev/zero", {}),
    "over 250,000 lines": lambda: scan("-f", "a\n" * 8_000_000),
    "is over 100,000 bytes": lambda: scan("-Ff", "\1" * 15_000_000),
    "needs too large an automaton": lambda: scan("-f", "((a{1000}){1000}){1000}"),
    "use fewer groups": lambda: scan("-f", "(" * 5000 + "a" + ")" * 5000),
    "is over 128 MiB": lambda: ("scan -e a --baseline /dev/zero", {}),
    "this is not a finding": lambda: scan("-e a --baseline", "[" + "[]," * 30_000_000),
    "pass a file that `vyre certify": lambda: ("verify-cert /dev/zero", {}),
    "is not a certificate": lambda: (
        "verify-cert c",
        {"c": '{"ops": [' + "{}," * 5_000_000 + "{}]}"},
    ),
    "is not valid JSON": lambda: ("verify-cert c", {"c": "[" * 1_000_000}),
}


@pytest.mark.slow_for(
    "unrolls to over 100,000",
    "'k100' is not a key",
    "this is not a finding",
    "is not a certificate",
    "'nope' is not defined",
    "is over 128 MiB",
    "hex is over 100,000",
    "nests too deeply",
)
@pytest.mark.parametrize("words", CASES)
def test_past_a_limit_comes_a_refusal(tmp_path, words):
    command, files = CASES[words]()
    for name, text in files.items():
        write(tmp_path, text, name)
    done = capped(*command.split(), cwd=tmp_path)
    lines = done.stderr.splitlines()
    assert done.returncode in (1, 2)
    assert words in done.stderr
    assert len(lines) <= 101
    assert all(" Fix: " in line for line in lines)
