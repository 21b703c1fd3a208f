"""How far to trust an answer: calibrated probabilities, plausible labels, and outliers."""
