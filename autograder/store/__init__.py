"""The record of a term: the gradebook, the attempts and the exchange."""
