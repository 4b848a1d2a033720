"""Works out a run's verdict, what broke first, and where its time went."""
