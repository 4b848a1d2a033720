"""Works out what changed between two runs."""
