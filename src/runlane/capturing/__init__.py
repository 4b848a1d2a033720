"""Records and replays the model requests of a program that knows nothing of runlane."""
