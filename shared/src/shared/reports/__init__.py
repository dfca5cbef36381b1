"""Results on their way out: the terminal, figures and report.html."""
