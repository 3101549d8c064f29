"""What each command does. Operations return data and never print."""
