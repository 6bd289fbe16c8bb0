"""The planner: from a graph of op calls to a launch plan. It touches no device."""
