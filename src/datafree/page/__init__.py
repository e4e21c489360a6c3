"""`datafree serve`: a page on which to fill in a study, run it, and take its results away.

The page reads and checks nothing itself. What is typed becomes the text of a study file, or a
table and its options, and the library is given that text as the command would be.
"""
