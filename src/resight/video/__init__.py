"""From footage to tracks of crops."""
