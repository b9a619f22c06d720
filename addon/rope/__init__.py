"""Making ropes, showing how they will hang, and binding meshes to them."""
