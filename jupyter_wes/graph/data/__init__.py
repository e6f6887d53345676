"""Where the columns of frames, and data files, are made and used."""
