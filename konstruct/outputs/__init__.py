"""Files written for people to read."""
