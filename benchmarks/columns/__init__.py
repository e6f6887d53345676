"""The benchmark of columns: what real notebooks do when they run, against what Wes says of them."""
