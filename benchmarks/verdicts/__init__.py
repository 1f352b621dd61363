"""Right and wrong runs in small real projects, and the verdict on each. All are model-written and model-labelled."""
