"""What operations take, by subject. Each class's docstring describes its operation."""
