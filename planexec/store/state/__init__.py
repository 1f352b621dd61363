"""Where a run stands. Each module folds one subject out of the journal, the same way live and on resuming."""
