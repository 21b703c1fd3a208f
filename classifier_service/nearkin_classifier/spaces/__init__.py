"""The spaces in which distances are measured. `tuning.SPACES` names those that training tries."""
