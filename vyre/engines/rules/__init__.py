"""Rules: named patterns, and conditions on where and how often they match."""
