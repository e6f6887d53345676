"""The experiments of the course on context budgets: a package for each lesson, built on `kit`.

Copies of the notebooks outlive a release, so the names that they use keep working.
"""
