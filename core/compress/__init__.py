"""Making a bake fit for games: loops, morph targets, bones and fewer keys."""
