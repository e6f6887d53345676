"""Facts from TypeScript, TSX and JavaScript."""
