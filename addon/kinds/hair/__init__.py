"""Hair curves: their descriptor, reader and writer."""
