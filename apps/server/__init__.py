"""How the product runs as processes: one for an embedded install, several for a scaled one."""
