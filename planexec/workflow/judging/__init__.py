"""Whether work is done. Only the checks and the diff say so."""
