"""The judge: what it is shown, how it is asked, and how far it can be trusted."""
