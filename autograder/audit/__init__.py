"""Proves that an assignment's checks are fair, strong and secret.

An audit is a series of `Proof`s, most of which grade made-up answers as a student's are graded.
`lesson` and `stock` list the proofs of each kind of assignment, and `proofs` has what they share.
"""
