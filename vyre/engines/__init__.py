"""The engines for pattern matching, rules and dataflow. Each plans on the host and runs ops."""

from vyre.engines.dataflow import Dataflow
from vyre.engines.regex.matcher import Matcher
from vyre.engines.rules.rule_set import Match, RuleSet, Verdict
from vyre.engines.scan.findings import Finding
from vyre.engines.scan.scanning import scan_files

__all__ = ["Dataflow", "Finding", "Match", "Matcher", "RuleSet", "Verdict", "scan_files"]
