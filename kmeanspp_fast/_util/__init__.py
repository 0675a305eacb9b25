"""What every layer needs: options, threads, progress and results."""
