"""The cGCA paper's metrics and protocols, and ours. `run.evaluate` ties them together."""

PROTOCOLS = (
    "scenes",
    "objects",
    "sparsity",
    "unambiguous",
    "mode-steps",
    "steps",
    "memory",
    "scannet",
)
