"""Tables in the trainer's memory, which its forks read in place."""
