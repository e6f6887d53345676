"""What a rerun did to the outputs and the variables."""
