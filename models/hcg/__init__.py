"""HCG, the classifier of known damage states (arXiv 2006.01045). Needs torch, but for `card`."""
