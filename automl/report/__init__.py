"""What the user sees: progress, the leaderboard and the HTML report."""
