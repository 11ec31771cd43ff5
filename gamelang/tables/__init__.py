"""Reading and writing CSV: logs, points and payoff tables, as people and spreadsheets save them."""
