"""The one trainer assembly, and what each task gives it."""
