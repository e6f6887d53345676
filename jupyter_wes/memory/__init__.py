"""The seven layers of a workspace's memory: the gate, the store and recall."""
