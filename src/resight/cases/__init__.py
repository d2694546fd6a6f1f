"""What is handed over about a person: the clips, the crops, a table and a summary."""
