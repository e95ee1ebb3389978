"""The command: its arguments, and what it decides on the user's behalf."""
