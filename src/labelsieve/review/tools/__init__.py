"""Reviews in a labelling tool: suspects go out as tasks, and its export comes back."""
