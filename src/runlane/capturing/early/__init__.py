"""What a captured process loads as it starts. It needs only the standard library, and as little of that as it can."""
