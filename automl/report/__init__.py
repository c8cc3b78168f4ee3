"""What the user sees: progress and the leaderboard."""
