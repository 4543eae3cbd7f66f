"""Types and files that every problem shares."""
