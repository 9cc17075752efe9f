"""The Knowledge workspace: what was taught, how well it works, and what to teach next."""
