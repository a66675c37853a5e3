"""Each kind of file, folder or database, made into a `Table`."""
