"""Engines: matching, rules and dataflow. The host plans their work, and ops do it."""

from vyre.engines.dataflow import Dataflow
from vyre.engines.regex.matcher import Matcher
from vyre.engines.rules.rule_set import Match, RuleSet, Verdict
from vyre.engines.scan.findings import Finding
from vyre.engines.scan.scanning import scan_files

__all__ = ["Dataflow", "Finding", "Match", "Matcher", "RuleSet", "Verdict", "scan_files"]
