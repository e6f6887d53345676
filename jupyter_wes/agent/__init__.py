"""The loop, its events, the conversation log and the ledger. Knows neither Jupyter nor any SDK."""
