"""Claude Code, through its SDK. No other package imports the SDK."""
