"""The papers' recipes at full size, and the choices that the papers leave open."""
