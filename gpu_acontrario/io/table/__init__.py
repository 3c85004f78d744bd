"""Read columns of numbers from text tables, as people and spreadsheets write them.

An error that an option settles names it in backticks, so the command can respell it as a flag.
"""
