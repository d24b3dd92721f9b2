"""What parts are made of, and what they are handed."""
