"""What people see: consumers of events and results."""
