"""The simulations themselves: numpy and numba only, in metres, kilograms and seconds."""
