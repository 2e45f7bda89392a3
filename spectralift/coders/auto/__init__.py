"""`auto`: denoise if need be, then apply the local maps, or the linear map and the networks' correction."""
