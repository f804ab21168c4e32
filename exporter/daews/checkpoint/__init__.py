"""How state is declared, stored, versioned and migrated. Each package defines its own records."""
