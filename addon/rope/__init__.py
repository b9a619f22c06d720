"""Making ropes, finding how they will hang, and binding meshes to them."""
