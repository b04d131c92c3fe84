"""What every Spanwatch program needs from its process: options, errors, state folder."""
