"""Plain copies of what a scene shows, as engines play them: bones, clips and exports."""
