"""The editor: the changes that a rule can offer, and how they are made."""
