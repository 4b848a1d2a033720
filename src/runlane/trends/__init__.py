"""Many runs side by side: what each was about, what got worse, and which failures are alike."""
