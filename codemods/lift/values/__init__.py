"""What each expression of a program may hold: a placeholder, a tensor, a variable, a session."""
