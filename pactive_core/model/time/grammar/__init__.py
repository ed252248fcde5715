"""The grammar of everyday times, in English and Chinese.

`tokens` turns text into tokens, by each language's table of words. `parts` reads those into a
`Phrase`, whose parts may come in any order. `once` and `recurring` turn a phrase into a rule.
Each step uses all that it is given, or raises a `Refusal`.
"""
