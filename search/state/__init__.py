"""What a search stores: its plan, its record and its folder."""
