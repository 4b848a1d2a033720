"""The conversations in a run's table: threads of model calls, their transcripts, and what each call was given."""
