"""Products as their makers ship them: the table that tells them, in `marks`, and a module for each.

A reader gives physical values with their wavelengths, bad bands, no-data, position and cloud mask. It gives
None if, on a closer look, the files are not its product. Modules load only when their marker is met.
"""
