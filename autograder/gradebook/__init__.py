"""What a course keeps: the gradebook, the students' attempts, the history and the exchange.

`tables` says what is stored, `gradebook` opens it, and `migration` converts earlier formats.
`attempts`, `marks` and `decisions` hold what students and TAs have done.
`ledger` puts it all together into each student's standing.
"""
