"""The plain form of lifting, for graphs that can be enumerated from the source.

`understand` reads a module into a `Program`: steps in single assignment form, and the runs.
`slicing` makes one `Function` of each distinct run, `naming` spells every symbol, and `emit` writes
the module. Any stage may raise `Decline`, which leaves the module untouched for the named store.
"""
