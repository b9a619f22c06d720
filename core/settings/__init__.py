"""Every setting, declared once. Nothing here imports numba, so the add-on enables quickly."""
