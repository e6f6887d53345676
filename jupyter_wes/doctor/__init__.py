"""`wes doctor`: what is wrong with the install, the kernels, the stored data, the index or the model."""
