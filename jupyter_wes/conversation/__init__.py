"""What happened in a conversation: its events, their log, and the ledger of its requests."""
