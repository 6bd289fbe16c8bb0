"""Engines: matching, rules and dataflow. The host plans their work, and ops do it."""

from vyre.engines._dataflow import Dataflow
from vyre.engines._files.findings import Finding
from vyre.engines._files.scanning import scan_files
from vyre.engines._matcher import Matcher
from vyre.engines._rules import Match, RuleSet, Verdict

__all__ = ["Dataflow", "Finding", "Match", "Matcher", "RuleSet", "Verdict", "scan_files"]
