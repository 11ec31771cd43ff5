"""From the intermediate representation to machine code, through llvmlite."""
