"""What every layer uses: arrays, checks of arguments, limits, threads and tasks."""
