"""Scripts that build and check the project. None of this ships."""
