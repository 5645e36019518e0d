"""Rules for custom policies and trainers, and for what a trace would break or freeze."""
