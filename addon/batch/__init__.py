"""Many files in worker processes. The modules that plan, supervise and report import no bpy."""
