"""What a course keeps: the gradebook, the students' attempts, the history and the exchange."""
