"""A small tea shop, to try Wes on."""
