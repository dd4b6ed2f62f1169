"""What every package needs: errors, whole-or-nothing files, and typed options."""
