"""The machine that this process runs on: its share of the node, and a report of its devices."""
