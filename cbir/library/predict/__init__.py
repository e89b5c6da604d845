"""Label, score, tune and audit: `learn`, applied to a library."""
