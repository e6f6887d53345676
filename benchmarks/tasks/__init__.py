"""Real tasks, each done by Wes and by a bare shell agent. docs/benchmarks.md has the method and the figures."""
