"""The search for inputs that reach an op's rare branches, and what it shares with the mutants."""
