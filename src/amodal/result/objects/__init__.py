"""The things that stand on a floor or a table, cut out of a completion and closed."""
