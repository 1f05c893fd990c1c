"""Speed as ratios to baselines that run in turn with the code under test."""
